from django.conf import settings
from django.db import models
from django.utils import timezone

from apps.accounts.models import Owned
from apps.core.models import Record


class Kind(models.TextChoices):
    DOCUMENT = "document"
    SPREADSHEET = "spreadsheet"
    PRESENTATION = "presentation"
    PDF = "pdf", "PDF"


class Workpiece(Owned):
    """Its row's lock orders its revisions."""

    kind = models.CharField(max_length=12, choices=Kind)
    title = models.CharField(max_length=200)
    revision = models.PositiveIntegerField(default=0, help_text="The number of its latest.")
    creator = models.TextField()
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["organization", "id"], name="workpiece_by_organization")]

    def __str__(self) -> str:
        return self.title

    @property
    def path(self) -> str:
        return f"/workpieces/{self.id}"

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + self.path


class Revision(Record):
    workpiece = models.ForeignKey(Workpiece, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    title = models.CharField(max_length=200)
    content = models.JSONField(help_text="Markdown, or for a spreadsheet a list of sheets.")
    note = models.CharField(max_length=200, blank=True)
    author = models.TextField()
    run_id = models.UUIDField(null=True, help_text="The run that wrote it, if one did.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workpiece", "number"], name="one_revision_per_number")]
