from django.db import models
from django.utils import timezone

from apps.core.ids import new_id

_IN_A_LANE = ~models.Q(lane="") & models.Q(dead=False)


class Record(models.Model):
    """The base of the product's tables: a time-ordered id and a creation time."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True


class OutboxRow(Record):
    """A side effect that is owed. It commits with its cause, and is deleted once done."""

    organization_id = models.UUIDField()
    kind = models.CharField(max_length=60)
    lane = models.TextField(blank=True, help_text="Rows of one kind and lane are done in order, one at a time.")
    payload = models.JSONField()
    attempts = models.PositiveIntegerField(default=0)
    next_try_at = models.DateTimeField(default=timezone.now, help_text="While it is being done, its lease.")
    leased = models.BooleanField(default=False)
    dead = models.BooleanField(default=False)
    last_error = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["kind", "next_try_at"], condition=models.Q(dead=False), name="outbox_due"),
            models.Index(fields=["kind", "lane", "id"], condition=_IN_A_LANE, name="outbox_lane"),
            models.Index(fields=["kind", "lane", "next_try_at"], condition=_IN_A_LANE, name="outbox_lane_due"),
            models.Index(fields=["kind"], condition=models.Q(leased=True), name="outbox_leased"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


class Installation(models.Model):
    """One row of facts about the database as a whole."""

    oldest_code = models.PositiveIntegerField(help_text="The lowest code level that this schema supports.")
    epoch = models.UUIDField(default=new_id, help_text="Changes when stream cursors stop being valid.")
    key_marks = models.JSONField(default=dict, help_text="A digest of each key that replicas must share.")


class Process(models.Model):
    """The health of one supervised process, as its supervisor last reported it."""

    name = models.TextField(primary_key=True)
    pid = models.PositiveIntegerField()
    restarts = models.PositiveIntegerField()
    seen_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "processes"

    def __str__(self) -> str:
        return self.name
