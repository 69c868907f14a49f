from django.db import models

from apps.accounts.models import Owned


class Engine(Owned):
    """Any ACP agent that an organization has registered. Its command runs inside the sandbox."""

    name = models.SlugField(max_length=60, db_index=False)
    command = models.JSONField(help_text="The program and its arguments, as a list.")
    env = models.JSONField(default=dict, blank=True)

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

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "provider"], name="one_connection")]

    def __str__(self) -> str:
        return self.provider
