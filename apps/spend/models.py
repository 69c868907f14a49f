from django.core.validators import MinValueValidator
from django.db import models

from apps.accounts.models import Organization, Owned
from apps.core.models import Record
from apps.events.models import UNCHECKED


class Charge(Record):
    """One model call. Rows are only added, so that runs never wait for each other, and they outlast their run."""

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    run_id = models.UUIDField(null=True)
    model = models.TextField()
    tokens = models.BigIntegerField()
    cost_usd = models.FloatField(null=True, help_text="Empty if the price is unknown.")

    class Meta:
        indexes = [models.Index(fields=["organization", "created_at"], name="charge_by_day")]

    def __str__(self) -> str:
        return self.model


class Budget(Owned):
    """An organization's own daily limits. The operator's hold where these are empty or higher."""

    daily_usd = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0)])
    daily_tokens = models.PositiveBigIntegerField(null=True, blank=True, help_text="Of models with no known price.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization"], name="one_budget")]

    def __str__(self) -> str:
        return "Daily budget"
