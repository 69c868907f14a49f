from django.db import models

from apps.accounts.models import Organization
from apps.core.models import Record
from apps.events.models import UNCHECKED


class Command(Record):
    """What a caller asked for. It has its run's id, and outlives the run so that its key is never used again."""

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    source = models.CharField(max_length=20)
    key = models.CharField(max_length=255, null=True)  # noqa: DJ001
    fingerprint = models.CharField(max_length=64, blank=True)
    request = models.JSONField(help_text="As sent, without the prompt, which the run has.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["organization", "source", "key"],
                condition=~models.Q(key=None),
                name="one_run_per_key",
            )
        ]

    def __str__(self) -> str:
        return str(self.id)
