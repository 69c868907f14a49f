from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q

from apps.accounts.models import Organization, Owned
from apps.core.models import Record
from apps.events.models import UNCHECKED
from apps.runs.models import OPEN, Status

#: Engines put a prefix before a tool's name, and model APIs allow 64 characters in all.
NAME = "[A-Za-z][A-Za-z0-9_-]{0,47}"
MAX_LABEL = 200
WEEK = 7 * 86400


def _within(least: float, most: float) -> list[Any]:
    return [MinValueValidator(least), MaxValueValidator(most)]


def _seconds(default: float, help_text: str, least: float = 0.1) -> "models.FloatField[float, float]":
    return models.FloatField(default=default, validators=_within(least, WEEK), help_text=help_text)


def any_object() -> dict[str, Any]:
    return {"type": "object"}


class RetryPolicy(models.TextChoices):
    FIXED = "fixed"
    LINEAR_BACKOFF = "linear_backoff"
    EXPONENTIAL_BACKOFF = "exponential_backoff"


class Tool(Owned):
    """What agents may call, and how its tasks are retried, timed and limited."""

    name = models.CharField(
        max_length=48,
        validators=[RegexValidator(rf"^{NAME}\Z", "A name is a letter and up to 47 letters, digits, _ and -.")],
    )
    description = models.TextField(max_length=4000, blank=True, help_text="What agents read about it.")
    input_schema = models.JSONField(default=any_object, help_text="A JSON Schema for an object.")
    requires_approval = models.BooleanField(default=False, help_text="A person must allow each call by an agent.")

    retry_count = models.PositiveIntegerField(default=2, validators=_within(0, 100))
    retry_policy = models.CharField(max_length=20, choices=RetryPolicy, default="fixed")
    retry_delay_seconds = _seconds(2, "The base of the wait before a retry.", 0)
    max_retry_delay_seconds = _seconds(3600, "The cap on that wait.", 0)
    retry_jitter_seconds = _seconds(0, "Up to this much is added at random, after the cap.", 0)

    poll_timeout_seconds = _seconds(300, "How long a task may be without any worker.")
    response_timeout_seconds = _seconds(60, "How long a worker may be silent. Heartbeats extend it.")
    timeout_seconds = _seconds(3600, "For one attempt.")
    total_timeout_seconds = _seconds(4 * 3600, "For all attempts, and the waits between them.")

    concurrency_limit = models.PositiveIntegerField(
        null=True, blank=True, validators=_within(1, 100_000), help_text="Attempts running at once."
    )
    rate_limit = models.PositiveIntegerField(
        null=True, blank=True, validators=_within(1, 10_000), help_text="Attempts started in any one period."
    )
    rate_period_seconds = _seconds(1, "That period.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="one_tool_per_name")]

    def __str__(self) -> str:
        return self.name


class Throttle(models.Model):
    """When a rate-limited tool's recent attempts began."""

    tool = models.OneToOneField(Tool, models.CASCADE, primary_key=True, related_name="+")
    starts = models.JSONField(default=list)


class Task(Record):
    """One call of a tool, with all its attempts. That of a run changes only under its thread's lock."""

    MUTABLE = (
        *("status", "output", "failure", "attempts", "worker", "pinned_to", "stall"),
        *("ready_at", "heard_at", "deadline", "due_at", "finished_at"),
    )
    DELETED_WITH_THREAD = True

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    name = models.TextField("tool")
    domain = models.TextField(blank=True)
    creator = models.TextField()
    key = models.TextField(blank=True, help_text="The caller's idempotency key.")
    input = models.JSONField()
    thread_id = models.UUIDField(null=True)
    run_id = models.UUIDField(null=True)
    call_id = models.UUIDField(null=True, help_text="The gateway call that waits for it.")

    status = models.CharField(max_length=10, choices=Status, default="queued")
    output = models.JSONField(null=True)
    failure = models.JSONField(null=True)
    attempts = models.JSONField(default=list)
    worker = models.TextField(blank=True, help_text="Who took its last attempt.")
    pinned_to = models.TextField(blank=True, help_text="The only worker that may take it.")
    stall = models.JSONField(null=True)

    ready_at = models.DateTimeField(null=True, help_text="From when a worker may take it. None before its approval.")
    heard_at = models.DateTimeField(null=True, help_text="Its attempt's start or last heartbeat.")
    deadline = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True, help_text="When the monitor next looks at it.")
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["organization", "key"], condition=~Q(key=""), name="one_task_per_key"),
            models.CheckConstraint(
                condition=Q(status__in=OPEN, finished_at=None) | ~Q(status__in=OPEN) & ~Q(finished_at=None),
                name="ended_tasks_have_a_time",
            ),
        ]
        # Polls and the monitor use only partial indexes, which finished tasks have left.
        indexes = [
            models.Index(
                fields=["organization", "name", "domain", "ready_at"], condition=Q(status="queued"), name="task_queue"
            ),
            models.Index(fields=["organization", "name", "worker"], condition=Q(status="running"), name="task_running"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="task_due"),
            models.Index(fields=["organization", "name"], condition=Q(stall__isnull=False), name="task_stalled"),
            models.Index(fields=["run_id"], condition=Q(run_id__isnull=False), name="task_by_run"),
            models.Index(fields=["thread_id"], condition=Q(thread_id__isnull=False), name="task_by_thread"),
            models.Index(fields=["organization", "id"], name="task_by_organization"),
        ]

    def __str__(self) -> str:
        return f"{self.name} {self.id}"

    @property
    def ended(self) -> bool:
        return self.status not in OPEN

    @property
    def open_attempt(self) -> dict[str, Any] | None:
        """One that is running, or whose worker asked to be called back."""
        return self.attempts[-1] if self.attempts and not self.attempts[-1]["finished_at"] else None


class Poller(Record):
    """One worker process, as seen asking for one tool in one domain."""

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    name = models.TextField("tool")
    domain = models.TextField(blank=True)
    worker = models.TextField()
    seen_at = models.DateTimeField("last poll", help_text="Or its last heartbeat or report.")

    class Meta:
        verbose_name = "worker"
        constraints = [models.UniqueConstraint(fields=["organization", "name", "domain", "worker"], name="one_poller")]

    def __str__(self) -> str:
        return self.worker
