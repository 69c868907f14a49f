"""Creating and revoking API keys."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.models import ApiKey, Member
from apps.accounts.tokens import digest, new_token
from apps.core.batch import wake
from apps.core.problems import invalid


@transaction.atomic
def create_key(
    actor: Actor, member: Member, *, name: str, expires_at: datetime | None = None, scopes: Sequence[str] = ()
) -> tuple[ApiKey, str]:
    """The key's row, and the key itself, which is never available again."""
    if expires_at and expires_at <= timezone.now():
        raise invalid("expires_at", "This time has passed.")
    # A key that expires must not be able to make one that outlives it.
    if actor.key_id and (parent := ApiKey.objects.get(id=actor.key_id).expires_at):
        expires_at = min(expires_at or parent, parent)
    token = new_token("ua_")
    key = ApiKey.objects.create(
        organization_id=member.organization_id,
        member=member,
        name=name,
        prefix=token[:9],
        digest=digest(token),
        scopes=list(scopes),
        expires_at=expires_at,
    )
    audit(actor, "key.created", key)
    return key, token


@transaction.atomic
def revoke_key(actor: Actor, key: ApiKey) -> None:
    if ApiKey.objects.filter(id=key.id, revoked_at=None).update(revoked_at=timezone.now()):
        audit(actor, "key.revoked", key)
        wake("access")
