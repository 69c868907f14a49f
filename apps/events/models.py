from typing import Any

import pgtrigger
from django.db import models
from django.utils import timezone

from apps.accounts.models import Organization
from apps.core.models import Record

#: For foreign keys of the hot tables. A checked one costs a trigger and a share lock for every row.
UNCHECKED: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False}


def append_only(what: str) -> list[pgtrigger.Trigger]:
    return [
        pgtrigger.Protect(name=f"{what}_never_change", operation=pgtrigger.Update | pgtrigger.Delete),
        pgtrigger.Trigger(
            name=f"{what}_never_truncate",
            when=pgtrigger.Before,
            operation=pgtrigger.Truncate,
            level=pgtrigger.Statement,
            func=f"RAISE EXCEPTION 'Stored {what} cannot be truncated';",
        ),
    ]


class Thread(Record):
    """A conversation with one workspace. Its row's lock orders everything that writes to it or its runs."""

    MUTABLE = ("cursor", "status", "settings", "sandbox_id", "active_at")

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    title = models.CharField(max_length=120)
    creator = models.TextField()
    settings = models.JSONField(help_text="What a reply inherits.")
    cursor = models.BigIntegerField(default=0, help_text="The number of its last event.")
    status = models.CharField(max_length=10, default="queued", help_text="That of its current or last run.")
    sandbox_id = models.UUIDField(null=True, help_text="The generation that takes its next run.")
    active_at = models.DateTimeField(default=timezone.now, help_text="When a run last came or ended.")

    class Meta:
        indexes = [models.Index(fields=["organization", "active_at"], name="thread_by_activity")]

    def __str__(self) -> str:
        return self.title


class Event(models.Model):
    pk = models.CompositePrimaryKey("thread_id", "cursor")
    thread_id = models.UUIDField()
    cursor = models.BigIntegerField()
    run_id = models.UUIDField()
    kind = models.TextField()
    body = models.TextField(help_text="The event as JSON, byte for byte as every reader gets it.")

    class Meta:
        triggers = append_only("events")
