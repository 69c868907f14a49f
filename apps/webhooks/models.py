from urllib.parse import urlsplit

from django.db import models
from django.utils import timezone

from apps.accounts.models import Owned

EVENTS = ["run.finished", "approval.requested", "task.stalled"]


def all_events() -> list[str]:
    return list(EVENTS)


class Webhook(Owned):
    url = models.CharField("URL", max_length=2000)
    description = models.CharField(max_length=200, blank=True)
    events = models.JSONField(default=all_events)
    enabled = models.BooleanField(default=True)
    encrypted_secret = models.TextField(editable=False)

    def __str__(self) -> str:
        """Without the path, which is often a secret."""
        return self.description or urlsplit(self.url).netloc


class Delivery(Owned):
    """One event for one webhook. Its id is the `webhook-id` of every try and every redelivery."""

    DELETED_WITH_THREAD = True

    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    thread_id = models.UUIDField(null=True, db_index=True, editable=False)
    event = models.CharField(max_length=40)
    body = models.TextField()
    status = models.CharField(max_length=10, choices=Status, default="pending")
    queued_at = models.DateTimeField(default=timezone.now, help_text="First, or for its last redelivery.")
    tries = models.PositiveIntegerField(default=0, help_text="Since it was queued.")
    log = models.JSONField(default=list, help_text="The last tries, oldest first.")

    class Meta:
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"{self.event} to {self.webhook}"
