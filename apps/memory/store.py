"""Every change to a memory. A `Reader` sees the organization's memories and their own."""

from typing import Protocol
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import MD5
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.core.problems import Problem, invalid
from apps.memory.folding import fold
from apps.memory.models import Memory, Scope


class Reader(Protocol):
    """An actor or a run."""

    @property
    def organization_id(self) -> UUID: ...

    @property
    def member_id(self) -> UUID | None: ...


def visible(reader: Reader) -> QuerySet[Memory]:
    theirs = Q(member=None) | Q(member_id=reader.member_id)
    return Memory.objects.filter(theirs, organization_id=reader.organization_id).defer("words", "folded")


def remember(reader: Reader, text: str, scope: str, *, creator: str, run_id: UUID | None = None) -> tuple[Memory, bool]:
    """The memory, and whether it is new: the same text in the same scope is kept once."""
    text, ours = _cleaned(text), Memory.objects.filter(organization_id=reader.organization_id)
    place = {"organization_id": reader.organization_id, "member_id": _owner(reader, scope)}
    same = ours.alias(hash=MD5("text")).filter(hash=MD5(Value(text)))
    if not same.filter(**place).exists() and ours.count() >= settings.MAX_MEMORIES:
        most = f"{settings.MAX_MEMORIES:,} memories (USEAGENT_MAX_MEMORIES)"
        raise Problem(429, "too_many", f"The organization has {most}. Forget some first.")
    return same.get_or_create(**place, defaults={"text": text, "creator": creator, "run_id": run_id})


def change(reader: Reader, memory: Memory, *, text: str | None = None, scope: str | None = None) -> None:
    memory.text, memory.updated_at = _cleaned(text or memory.text), timezone.now()
    memory.member_id = _owner(reader, scope or memory.scope)
    try:
        with transaction.atomic():
            changes = {name: getattr(memory, name) for name in ("text", "member_id", "updated_at")}
            Memory.objects.filter(id=memory.id).update(folded=fold(memory.text), **changes)
    except IntegrityError:
        raise Problem(409, "already_remembered", "Another memory says exactly this.") from None


@transaction.atomic
def forget(actor: Actor, memory: Memory) -> None:
    audit(actor, "memory.deleted", memory.id)
    memory.delete()


def _cleaned(text: str) -> str:
    if text := text.replace("\r\n", "\n").strip():
        return text
    raise invalid("text", "A memory may not be blank.")


def _owner(reader: Reader, scope: str) -> UUID | None:
    if scope == Scope.PERSONAL and not reader.member_id:
        raise invalid("scope", "No member is behind this request, so it has no personal memory.")
    return reader.member_id if scope == Scope.PERSONAL else None
