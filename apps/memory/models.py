from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models.expressions import RawSQL
from django.db.models.functions import MD5
from django.utils import timezone

from apps.accounts.models import Member, Owned
from apps.core.text import clip
from apps.memory.folding import FoldedText

MAX_LENGTH = 4000
# Its reader's id is one of a memory's words, so that one index finds "this word, and mine" at any size.
WORDS = "to_tsvector('english', folded) || array_to_tsvector(ARRAY['@' || coalesce(member_id, organization_id)::text])"


class Scope(models.TextChoices):
    PERSONAL = "personal"
    ORGANIZATION = "organization"


class Memory(Owned):
    member = models.ForeignKey(
        Member, models.PROTECT, null=True, related_name="+", editable=False, help_text="Whose it is, if personal."
    )
    text = models.TextField(max_length=MAX_LENGTH)
    folded = FoldedText(editable=False)
    creator = models.TextField(editable=False)
    run_id = models.UUIDField(null=True, editable=False, help_text="The run that remembered it, if one did.")
    updated_at = models.DateTimeField(default=timezone.now, editable=False)
    words = models.GeneratedField(
        expression=RawSQL(WORDS, [], SearchVectorField()), output_field=SearchVectorField(), db_persist=True
    )

    class Meta:
        verbose_name_plural = "memories"
        indexes = [
            # A list of pending entries would be read by every search.
            GinIndex(fields=["words"], fastupdate=False, name="memory_words"),
            models.Index(fields=["organization", "id"], name="memory_by_organization"),
        ]
        constraints = [
            models.UniqueConstraint("organization", MD5("text"), "member", nulls_distinct=False, name="remembered_once")
        ]

    def __str__(self) -> str:
        return clip(self.text, 80)

    @property
    def scope(self) -> str:
        return Scope.PERSONAL.value if self.member_id else Scope.ORGANIZATION.value
