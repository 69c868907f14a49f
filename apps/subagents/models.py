from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models

from apps.accounts.models import Owned
from apps.artifacts.models import Blob
from apps.events.models import UNCHECKED, Thread
from apps.runs.models import Run


class Where(models.TextChoices):
    OWN_THREAD = "own_thread"
    THIS_THREAD = "this_thread"


class Child(Owned):
    """Ties a run to the one that started it. It has its run's id, and changes only under its parent's lock."""

    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    thread = models.ForeignKey(Thread, related_name="+", **UNCHECKED)
    parent_id = models.UUIDField(db_index=True)
    parent_thread_id = models.UUIDField()
    lineage = ArrayField(models.UUIDField(), help_text="The runs above it, from the first down to its parent.")
    title = models.CharField(max_length=120)
    workspace = models.ForeignKey(
        Blob, models.PROTECT, null=True, related_name="+", help_text="The copy that it starts from, until it ends."
    )
    held = models.JSONField(help_text="What it takes of its parent's budget: all of its own, until it ends.")
    reported = models.BooleanField(default=False, help_text="Its parent has been told that it ended.")

    class Meta:
        verbose_name_plural = "children"
        indexes = [
            GinIndex(fields=["lineage"], fastupdate=False, name="child_by_ancestor"),
            models.Index(fields=["thread"], name="child_by_thread"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def depth(self) -> int:
        return len(self.lineage)

    @property
    def where(self) -> str:
        return Where.THIS_THREAD.value if self.thread_id == self.parent_thread_id else Where.OWN_THREAD.value
