from django.db import models
from django.db.models import Q

from apps.accounts.models import Member, Owned


class Overlap(models.TextChoices):
    SKIP = "skip", "Skip this time"
    ENQUEUE = "enqueue", "Start when it ends"
    INTERRUPT = "interrupt", "Stop it, then start"


class CatchUp(models.TextChoices):
    LATEST = "latest", "Run once"
    NONE = "none", "Wait for the next time"
    ALL = "all", "Run each missed time"


class Outcome(models.TextChoices):
    WAITING = "waiting"
    STARTED = "started"
    SKIPPED = "skipped"
    REFUSED = "refused"


class Schedule(Owned):
    """Its row's lock orders all that changes it or its firings. Take it before any thread's."""

    MUTABLE = ("enabled", "pause_reason", "next_at", "failures", "open_run_id", "thread_id")

    member = models.ForeignKey(Member, models.PROTECT, related_name="+", verbose_name="runs as")
    name = models.CharField(max_length=100)
    cron = models.CharField(max_length=200, blank=True)
    at = models.DateTimeField(null=True)
    timezone = models.CharField(max_length=60, default="UTC")
    run = models.JSONField(help_text="A POST /runs body.")
    same_thread = models.BooleanField(default=False, help_text="Reply in one thread, and so keep one workspace.")
    overlap = models.CharField(max_length=10, choices=Overlap, default="skip")
    catch_up = models.CharField(max_length=10, choices=CatchUp, default="latest")
    enabled = models.BooleanField(default=True)

    pause_reason = models.TextField(blank=True, help_text="Why it paused itself.")
    next_at = models.DateTimeField(null=True, help_text="Null while paused, and once no time is left.")
    failures = models.PositiveIntegerField(default=0, help_text="In a row.")
    open_run_id = models.UUIDField(null=True, help_text="Its last run, until that run's outcome has been counted.")
    thread_id = models.UUIDField(null=True, help_text="That of its last run.")

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(cron="") ^ Q(at=None), name="cron_or_one_time"),
            models.CheckConstraint(condition=Q(enabled=True) | Q(next_at=None), name="paused_is_never_due"),
        ]
        indexes = [models.Index(fields=["next_at"], name="schedule_due")]

    def __str__(self) -> str:
        return self.name


class Firing(Owned):
    """What became of one planned time, or of one "run now"."""

    MUTABLE = ("outcome", "reason", "detail", "run_id", "thread_id", "run_status")

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="firings")
    key = models.CharField(max_length=100, help_text="With the schedule's id, the run's idempotency key.")
    planned_at = models.DateTimeField()
    manual = models.BooleanField(default=False)
    count = models.PositiveIntegerField(default=1, help_text="The times missed in one outage share a row.")
    outcome = models.CharField(max_length=10, choices=Outcome, default="waiting")
    reason = models.CharField(max_length=60, blank=True)
    detail = models.TextField(blank=True)
    run_id = models.UUIDField(null=True, db_index=True)
    thread_id = models.UUIDField(null=True)
    run_status = models.CharField(max_length=10, blank=True, help_text="How the run ended.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "key"], name="one_firing_per_time")]
        indexes = [models.Index(fields=["schedule", "id"], condition=Q(outcome="waiting"), name="firing_waiting")]

    def __str__(self) -> str:
        return f"{self.schedule} at {self.planned_at:%Y-%m-%d %H:%M} UTC"
