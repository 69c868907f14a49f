from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q

from apps.accounts.models import Member, Organization
from apps.core.models import Record
from apps.core.text import clip
from apps.events.models import UNCHECKED, Thread, append_only
from apps.events.snapshot import thread_url


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class WaitingOn(models.TextChoices):
    THREAD = "thread"
    CAPACITY = "capacity"
    APPROVAL = "approval"
    TOOL = "tool"
    CHILDREN = "children"
    RECONCILE = "reconcile"
    DISK = "disk"


OPEN = ("queued", "running")


class Run(Record):
    """One prompt and all that came of it. It changes only under its thread's lock, through a batch."""

    MUTABLE = (
        *("status", "waiting_on", "result", "failure", "usage", "pull_request_url"),
        *("started_at", "finished_at", "sealed_at", "cancel_requested_at", "sandbox_id", "dispatches"),
        *("watermark", "seal_frame", "translator", "first_cursor", "last_cursor"),
    )

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    thread = models.ForeignKey(Thread, related_name="runs", **UNCHECKED)
    position = models.BigIntegerField(help_text="The cursor of its run.accepted. Runs start in this order.")
    member = models.ForeignKey(Member, related_name="+", null=True, **UNCHECKED)
    creator = models.TextField()
    lane = models.UUIDField(help_text="The key, or else the member, whose share of capacity it uses.")
    prompt = models.TextField()
    settings = models.JSONField(help_text="The request, with what it inherited and the defaults.")
    metadata = models.JSONField()

    status = models.CharField(max_length=10, choices=Status, default="queued")
    waiting_on = models.CharField(max_length=10, choices=WaitingOn, null=True)  # noqa: DJ001
    result = models.TextField(null=True)  # noqa: DJ001
    failure = models.JSONField(null=True)
    usage = models.JSONField(default=dict)
    pull_request_url = models.TextField(null=True)  # noqa: DJ001
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    sealed_at = models.DateTimeField(null=True)
    cancel_requested_at = models.DateTimeField(null=True)

    sandbox_id = models.UUIDField(null=True, help_text="The one generation that may execute it.")
    dispatches = models.PositiveSmallIntegerField(default=0)
    watermark = models.BigIntegerField(default=0, help_text="The last frame that is stored and translated.")
    seal_frame = models.BigIntegerField(null=True)
    translator = models.JSONField(default=dict, help_text="The translator's state at the watermark.")
    first_cursor = models.BigIntegerField(null=True, help_text="Its output comes after this cursor.")
    last_cursor = models.BigIntegerField(null=True, help_text="Once it has ended, it has no event after this.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["thread", "position"], name="run_order"),
            models.UniqueConstraint(fields=["thread"], condition=Q(status="running"), name="one_run_in_flight"),
            models.CheckConstraint(
                condition=Q(status__in=OPEN, finished_at=None) | ~Q(status__in=OPEN) & ~Q(finished_at=None),
                name="ended_runs_have_a_time",
            ),
        ]
        indexes = [
            models.Index(fields=["thread", "position"], condition=Q(status__in=OPEN), name="run_open"),
            models.Index(fields=["lane", "id"], condition=Q(waiting_on="capacity"), name="run_wants_capacity"),
            models.Index(fields=["id"], condition=Q(waiting_on="disk"), name="run_wants_disk"),
            models.Index(fields=["organization", "id"], name="run_by_organization"),
            models.Index(
                fields=["organization", "status", "id"],
                condition=~Q(status="completed"),
                name="run_by_status",
            ),
            GinIndex(
                fields=["metadata"],
                opclasses=["jsonb_path_ops"],
                condition=~Q(metadata={}),
                name="run_metadata",
            ),
        ]

    def __str__(self) -> str:
        return clip(self.prompt, 60)

    @property
    def ended(self) -> bool:
        return self.status not in OPEN

    @property
    def engine(self) -> str:
        return self.settings["engine"]

    @property
    def model(self) -> str | None:
        return self.settings.get("model")

    @property
    def url(self) -> str:
        return f"{thread_url(self.thread_id)}#{self.id}"


class FrameBlock(models.Model):
    """Native frames `first` to `last` of a run, one to a line. A row for each would double the cost of ingest."""

    pk = models.CompositePrimaryKey("run_id", "first")
    run_id = models.UUIDField()
    first = models.BigIntegerField()
    last = models.BigIntegerField()
    lines = models.TextField()

    class Meta:
        triggers = append_only("frames")


class Transcript(models.Model):
    """A run's events up to a cursor, folded. It can always be rebuilt from the log."""

    run_id = models.UUIDField(primary_key=True)
    cursor = models.BigIntegerField()
    items = models.TextField(help_text="JSON")
    truncated = models.BooleanField()
