from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from apps.accounts.models import Organization, Owned
from apps.artifacts.models import Blob
from apps.core.models import Record
from apps.events.models import UNCHECKED, Thread

#: A hundred years of days. Much more would take a date out of range.
SPAN = [MinValueValidator(1), MaxValueValidator(36_500)]

INDEXED: dict[str, Any] = UNCHECKED | {"db_index": True}


class Progress(models.TextChoices):
    PENDING = "pending"
    SAVED = "saved"
    FAILED = "failed"


class Checkpoint(Owned):
    """A thread's workspace and engine state, in storage. It changes only under its thread's lock."""

    thread = models.ForeignKey(Thread, related_name="+", **INDEXED)
    status = models.CharField(max_length=10, choices=Progress, default=Progress.PENDING)
    failure = models.TextField(blank=True)
    pause = models.BooleanField(default=False, help_text="The workspace is removed once this is saved.")
    as_of = models.DateTimeField(
        null=True, help_text="The thread's active_at. While that is the same, so are the files."
    )
    saved_at = models.DateTimeField(null=True)
    saver_id = models.UUIDField(null=True, help_text="The generation that packs it.")
    size = models.BigIntegerField(default=0, help_text="Bytes in storage.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["thread"], condition=Q(status="pending"), name="one_pending_checkpoint")
        ]

    def __str__(self) -> str:
        return str(self.id)


class Part(models.Model):
    """A piece of a checkpoint's archive. A fork shares the blobs."""

    checkpoint = models.ForeignKey(Checkpoint, models.CASCADE, related_name="parts", db_index=False)
    number = models.PositiveIntegerField()
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["checkpoint", "number"], name="one_part_per_number")]


class Retention(Record):
    """How long an organization keeps things. One with no row has these defaults."""

    organization = models.OneToOneField(Organization, models.PROTECT, related_name="+")
    checkpoint_minutes = models.PositiveIntegerField(
        null=True,
        blank=True,
        default=15,
        validators=SPAN,
        help_text="A changed workspace is checkpointed after this long idle. If empty, only before it is removed.",
    )
    workspace_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        default=7,
        validators=SPAN,
        help_text="A workspace is checkpointed and removed after this long idle. If empty, never.",
    )
    history_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=SPAN,
        help_text="A thread is deleted, with its files and checkpoint, after this long idle. If empty, never.",
    )

    class Meta:
        verbose_name_plural = "retention"

    def __str__(self) -> str:
        return f"Retention of {self.organization}"
