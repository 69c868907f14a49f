from django.db import models

from apps.accounts.models import Owned
from apps.artifacts.models import Blob
from apps.events.models import UNCHECKED, Thread
from apps.repos import validators
from apps.runs.models import Run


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
    setup = models.TextField(blank=True, help_text="Run once for each thread with bash -e, after the clone.")
    variables = models.JSONField(
        default=dict,
        blank=True,
        validators=[validators.check_variables],
        help_text="For set-up, the engine and verify. $PATH and $HOME in a value are filled in.",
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

    def clean(self) -> None:
        self.name = self.name.lower()


class SetupCache(Owned):
    """The files that one set-up made. A row is written once, before any agent has run in that workspace."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="caches")
    key = models.CharField(max_length=64)
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "key"], name="one_cache_per_key")]

    def __str__(self) -> str:
        return self.key[:12]


class Diff(Owned):
    """What one run changed, and what its thread had changed by then. An empty patch has no blob."""

    thread = models.ForeignKey(Thread, related_name="+", **UNCHECKED)
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    of_run = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+")
    of_thread = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run"], name="one_diff_per_run")]
        indexes = [models.Index(fields=["thread", "id"], name="diff_by_thread")]


class PullRequest(Owned):
    thread = models.ForeignKey(Thread, related_name="+", **UNCHECKED)
    repository = models.TextField(help_text="Its address.")
    branch = models.TextField()
    number = models.PositiveBigIntegerField()
    url = models.TextField("URL")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "repository"], name="one_pull_request_each")]

    def __str__(self) -> str:
        return self.url
