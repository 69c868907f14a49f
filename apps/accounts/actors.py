"""Who is acting, in which organization, and with what role."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.models import ApiKey, Member, Role
from apps.accounts.tokens import digest
from apps.core import sql
from apps.core.problems import Problem

RANKS = {role.value: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True, slots=True)
class Actor:
    organization_id: UUID
    #: None for a superuser at work in an organization that they do not belong to.
    member_id: UUID | None
    name: str
    role: str
    key_id: UUID | None = None
    scopes: tuple[str, ...] = ()
    superuser: bool = False

    def has(self, role: str) -> bool:
        return RANKS[self.role] >= RANKS[role]

    def require(self, role: str) -> None:
        if self.scopes:
            raise Problem(403, "permission_denied", f"This key is limited to {', '.join(self.scopes)}.")
        if not self.has(role):
            raise Problem(403, "permission_denied", f"This needs the {role} role, and yours is {self.role}.")


def bad_key() -> Problem:
    return Problem(401, "authentication_failed", "The API key is unknown, expired or revoked.")


def current_members() -> QuerySet[Member]:
    return Member.objects.filter(removed_at=None, user__is_active=True).select_related("user")


def member_actor(member: Member, key: ApiKey | None = None) -> Actor:
    return Actor(
        organization_id=member.organization_id,
        member_id=member.id,
        name=member.user.get_username(),
        role=member.role,
        key_id=key.id if key else None,
        scopes=tuple(key.scopes) if key else (),
        superuser=member.user.is_superuser,
    )


def key_actor(token: str) -> Actor:
    live = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    keys = ApiKey.objects.filter(live, revoked_at=None, member__removed_at=None, member__user__is_active=True)
    try:
        key = keys.select_related("member__user").get(digest=digest(token))
    except ApiKey.DoesNotExist:
        raise bad_key() from None
    return member_actor(key.member, key)


def session_actor(user: Any, session: Any) -> Actor | None:
    """A signed-in user, in the organization that they chose, or else their first."""
    if not user.is_authenticated:
        return None
    members = list(current_members().filter(user=user).order_by("id"))
    chosen = [member for member in members if str(member.organization_id) == session.get("organization")]
    return member_actor((chosen or members)[0]) if members else None


#: SQL for whether the `member_id`, `key_id` and `role` of a row named `asked` still hold.
STANDS = """(asked.member_id IS NULL OR (
    SELECT count(*) > 0 FROM accounts_member member
    JOIN auth_user account ON account.id = member.user_id AND account.is_active
    LEFT JOIN accounts_apikey key ON key.id = asked.key_id
    WHERE member.id = asked.member_id AND member.role = asked.role AND member.removed_at IS NULL
        AND key.revoked_at IS NULL AND (key.expires_at IS NULL OR key.expires_at > clock_timestamp())
))"""
_STANDING = f"""
    SELECT asked.* FROM json_to_recordset($1) asked(member_id uuid, key_id uuid, role text) WHERE {STANDS}
"""


def in_good_standing(actors: Iterable[Actor]) -> set[Actor]:
    """Those whose membership, role and key are still what they were when they were authenticated."""
    asked = list(set(actors))
    found = set(sql.fetch(_STANDING, msgspec.json.encode(asked).decode()))
    return {actor for actor in asked if (actor.member_id, actor.key_id, actor.role) in found}
