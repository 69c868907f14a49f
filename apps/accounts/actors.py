"""Who is acting, in which organization, and with what role."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from django.db.models import QuerySet

from apps.accounts.models import Member, Role
from apps.accounts.tokens import digest
from apps.core import sql
from apps.core.problems import Problem

RANKS = {role.value: rank for rank, role in enumerate(Role)}
_CURRENT_MEMBER = """accounts_member member
    JOIN auth_user account ON account.id = member.user_id AND account.is_active AND member.removed_at IS NULL"""
_LIVE_KEY = "key.revoked_at IS NULL AND (key.expires_at IS NULL OR key.expires_at > clock_timestamp())"
_KEY_HOLDER = f"""
    SELECT member.organization_id, member.id, account.username, member.role, key.id, key.scopes, account.is_superuser
    FROM {_CURRENT_MEMBER} JOIN accounts_apikey key ON key.member_id = member.id WHERE key.digest = $1 AND {_LIVE_KEY}
"""
#: SQL for whether the `member_id`, `key_id` and `role` of a row named `asked` still hold.
STANDS = f"""(asked.member_id IS NULL OR (
    SELECT count(*) > 0 FROM {_CURRENT_MEMBER} LEFT JOIN accounts_apikey key ON key.id = asked.key_id
    WHERE member.id = asked.member_id AND member.role = asked.role AND {_LIVE_KEY}
))"""
_STANDING = f"SELECT * FROM json_to_recordset($1) asked(member_id uuid, key_id uuid, role text) WHERE {STANDS}"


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


def member_actor(member: Member) -> Actor:
    return Actor(
        organization_id=member.organization_id,
        member_id=member.id,
        name=member.user.get_username(),
        role=member.role,
        superuser=member.user.is_superuser,
    )


def key_actor(token: str) -> Actor:
    for organization_id, member_id, name, role, key_id, scopes, superuser in sql.fetch(_KEY_HOLDER, digest(token)):
        return Actor(organization_id, member_id, name, role, key_id, tuple(msgspec.json.decode(scopes)), superuser)
    raise bad_key()


def session_actor(user: Any, session: Any) -> Actor | None:
    """A signed-in user, in the organization that they chose, or else their first."""
    if not user.is_authenticated:
        return None
    members = list(current_members().filter(user=user).order_by("id"))
    chosen = [member for member in members if str(member.organization_id) == session.get("organization")]
    return member_actor((chosen or members)[0]) if members else None


def in_good_standing(actors: Iterable[Actor]) -> set[Actor]:
    """Those whose membership, role and key are still what they were when they were authenticated."""
    asked = list(set(actors))
    found = set(sql.fetch(_STANDING, msgspec.json.encode(asked).decode()))
    return {actor for actor in asked if (actor.member_id, actor.key_id, actor.role) in found}
