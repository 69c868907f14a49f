from django.db import models
from django.db.models import Q

from apps.accounts.models import Owned
from apps.core.text import clip
from apps.events.models import Thread
from apps.runs.models import Run


class Decision(models.TextChoices):
    ALLOW = "allow"
    DENY = "deny"


class Scope(models.TextChoices):
    ONCE = "once"
    THREAD = "thread"


class Reason(models.TextChoices):
    ANSWERED = "answered"
    STANDING = "standing"
    EXPIRED = "expired"
    POLICY = "policy"
    RUN_ENDED = "run_ended"


class Approval(Owned):
    """One request for permission. It changes only in `decide`, under its thread's lock."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="+", db_constraint=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_constraint=False)
    title = models.TextField()
    subject = models.TextField(help_text="What an answer for the rest of the thread covers, such as edit.")
    detail = models.TextField(blank=True, help_text="The whole command, input or change.")
    tool_id = models.TextField(blank=True)
    payload = models.JSONField(default=dict, help_text="For whatever asked, when it hears the decision.")
    expires_at = models.DateTimeField()

    decision = models.CharField(max_length=5, choices=Decision, null=True)  # noqa: DJ001
    scope = models.CharField(max_length=6, choices=Scope, default="once")
    reason = models.CharField(max_length=10, choices=Reason, null=True)  # noqa: DJ001
    decided_by = models.TextField(null=True)  # noqa: DJ001
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["expires_at"], condition=Q(decision=None), name="approval_pending")]
        constraints = [
            models.CheckConstraint(
                condition=Q(decision=None, resolved_at=None) | Q(decision__isnull=False, resolved_at__isnull=False),
                name="decisions_have_a_time",
            )
        ]

    def __str__(self) -> str:
        return clip(self.title, 60)

    @property
    def status(self) -> str:
        return "resolved" if self.decision else "pending"
