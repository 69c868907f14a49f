from django.db import models

from apps.accounts.models import Owned
from apps.repos import validators


class GitCredential(Owned):
    """A token for one git host. Only keepers and the backend ever hold it."""

    host = models.CharField(max_length=255, help_text="Such as github.com, or git.example.com:8443.")
    username = models.CharField(max_length=200, default="x-access-token", help_text="GitHub takes any name.")
    encrypted_token = models.TextField(editable=False)
    api_url = models.CharField(
        "API URL", max_length=500, blank=True, help_text="For pull requests, if it is not where GitHub has it."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "host"], name="one_credential_per_host")]

    def __str__(self) -> str:
        return self.host


class Environment(Owned):
    """How a workspace is made ready for work."""

    name = models.SlugField(max_length=60, db_index=False)
    setup = models.TextField(blank=True, help_text="Run once for each thread with `sh -e`, after the clone.")
    variables = models.JSONField(
        default=dict,
        blank=True,
        validators=[validators.check_variables],
        help_text="For set-up, the engine and `verify`. $PATH and $HOME in a value are filled in.",
    )
    secrets = models.JSONField(
        default=list, blank=True, validators=[validators.check_names], help_text="Secrets that only set-up sees."
    )
    folders = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.check_folders],
        help_text="Approved folders of the server, shown read-only at the same path.",
    )
    lock_files = models.JSONField(
        default=list,
        blank=True,
        validators=[validators.check_lock_files],
        help_text="Patterns of files whose change means a new set-up, besides the usual lock files.",
    )
    image = models.CharField(max_length=300, blank=True, help_text="For providers that run containers.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="one_environment_per_name")]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: object, **kwargs: object) -> None:
        # Browsers and Windows editors end lines with CR LF, and `sh` takes the CR for part of the command.
        self.name, self.setup = self.name.lower(), self.setup.removeprefix("\ufeff").replace("\r\n", "\n")
        super().save(*args, **kwargs)  # type: ignore[arg-type]
