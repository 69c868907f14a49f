from django.conf import settings
from django.db import models

from apps.accounts.models import Owned
from apps.engines.providers import provider_named


class Engine(Owned):
    """Any ACP agent that an organization has registered. Its command runs inside the sandbox."""

    name = models.SlugField(max_length=60, db_index=False)
    command = models.JSONField(help_text="The program and its arguments, as a list.")
    env = models.JSONField(default=dict, blank=True)
    connection = models.SlugField(
        max_length=60, db_index=False, blank=True, help_text="The provider that it may call through the relay."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="one_engine_per_name")]

    def __str__(self) -> str:
        return self.name


class ModelConnection(Owned):
    """Where an organization's model calls go, and with which key."""

    provider = models.SlugField(max_length=60, db_index=False)
    base_url = models.CharField(max_length=500)
    encrypted_key = models.TextField(editable=False)
    model = models.CharField(max_length=200, help_text="For runs that name no model.")
    engine = models.CharField(max_length=60, help_text="This engine prefers it to other connections.")
    retry_seconds = models.PositiveIntegerField(default=180, help_text="How long a run waits out a 429 or a 5xx.")
    private = models.BooleanField(default=False, help_text="A superuser made it, so it may be a private address.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "provider"], name="one_connection")]

    def __str__(self) -> str:
        return self.provider

    @property
    def api(self) -> str:
        return provider_named(self.provider).api

    @property
    def private_hosts(self) -> list[str]:
        """The private addresses that its calls may reach."""
        return [*settings.MODEL_PRIVATE_HOSTS, *([self.base_url] if self.private else [])]
