from django.conf import settings
from django.db import models
from django.utils import timezone

from apps.accounts.models import Owned
from apps.artifacts import media
from apps.events.models import UNCHECKED, Thread
from apps.runs.models import Run


class Blob(Owned):
    """Bytes, kept once for each organization. Hold one with a foreign key: those that none names are swept."""

    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    is_text = models.BooleanField()
    stored_at = models.DateTimeField(default=timezone.now, help_text="When it was last sent.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "sha256"], name="one_blob_per_hash")]

    def __str__(self) -> str:
        return self.sha256

    @property
    def storage_name(self) -> str:
        return f"blobs/{self.organization_id}/{self.sha256[:2]}/{self.sha256}"


class NamedFile(Owned):
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="+", editable=False)
    name = models.CharField(max_length=255)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @property
    def content_type(self) -> str:
        return media.content_type(self.name, is_text=self.blob.is_text)

    @property
    def preview(self) -> str | None:
        return media.preview(self.name, is_text=self.blob.is_text)

    @property
    def path(self) -> str:
        return f"/api/v1/{self._meta.model_name}s/{self.id}/content"

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + self.path


class Upload(NamedFile):
    """A file that a person sent, for runs to start with."""

    creator = models.TextField(editable=False)

    class Meta:
        indexes = [models.Index(fields=["organization", "id"], name="upload_by_organization")]


class Artifact(NamedFile):
    """A file that a run published."""

    thread = models.ForeignKey(Thread, related_name="+", **UNCHECKED)
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    title = models.CharField(max_length=200, blank=True)
    listed = models.BooleanField(default=True, help_text="Views of the screen are shown only in the timeline.")

    class Meta:
        indexes = [
            models.Index(fields=["organization", "id"], condition=models.Q(listed=True), name="artifact_listed"),
            models.Index(fields=["run", "id"], name="artifact_by_run"),
            models.Index(fields=["thread"], name="artifact_by_thread"),
        ]
