"""Joining and leaving organizations."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from apps.accounts.actors import Actor, current_members, member_actor
from apps.accounts.audit import audit
from apps.accounts.models import Invite, LoginLink, Member, Organization, Role
from apps.accounts.tokens import digest, new_token
from apps.core.batch import wake
from apps.core.problems import Problem

INVITE_LIFE = timedelta(days=7)
LOGIN_LINK_LIFE = timedelta(hours=1)


@transaction.atomic
def create_organization(*, name: str, owner: User) -> Member:
    organization = Organization.objects.create(name=name)
    member = Member.objects.create(organization=organization, user=owner, role=Role.OWNER)
    audit(member_actor(member), "organization.created", organization)
    return member


@transaction.atomic
def invite(actor: Actor, *, role: str) -> tuple[Invite, str]:
    """The invitation, and its link, which works once."""
    token = new_token()
    made = Invite.objects.create(
        organization_id=actor.organization_id,
        role=role,
        invited_by_id=actor.member_id,
        digest=digest(token),
        expires_at=timezone.now() + INVITE_LIFE,
    )
    audit(actor, "member.invited", made.id, role=role)
    return made, f"{settings.PUBLIC_URL}/invites/{token}"


@transaction.atomic
def join(invitation: Invite, user: User) -> Member:
    if not Invite.objects.filter(id=invitation.id).delete()[0]:
        raise Problem(410, "invite_used", "This invitation has been used.")
    member, _ = Member.objects.get_or_create(
        organization=invitation.organization, user=user, removed_at=None, defaults={"role": invitation.role}
    )
    audit(member_actor(member), "member.joined", member, role=member.role)
    return member


@transaction.atomic
def change_role(actor: Actor, member: Member, role: str) -> None:
    if role != Role.OWNER:
        _step_down(member)
    member.role = role
    member.save(update_fields=["role"])
    audit(actor, "member.role_changed", member, role=role)
    wake("access")


@transaction.atomic
def remove_member(actor: Actor, member: Member) -> None:
    """Ends their keys, logins and open sockets in this organization."""
    _step_down(member)
    now = timezone.now()
    Member.objects.filter(id=member.id, removed_at=None).update(removed_at=now)
    member.keys.filter(revoked_at=None).update(revoked_at=now)
    audit(actor, "member.removed", member)
    wake("access")


def _step_down(member: Member) -> None:
    # The lock stops two owners from removing each other at once.
    Organization.objects.select_for_update(no_key=True).get(id=member.organization_id)
    owners = current_members().filter(organization_id=member.organization_id, role=Role.OWNER)
    if not owners.exclude(id=member.id).exists():
        raise Problem(409, "last_owner", "An organization needs an owner. Make another member one first.")
    Invite.objects.filter(invited_by=member).delete()


def login_link(user: User) -> str:
    token = new_token()
    LoginLink.objects.filter(expires_at__lt=timezone.now()).delete()
    LoginLink.objects.create(user=user, digest=digest(token), expires_at=timezone.now() + LOGIN_LINK_LIFE)
    return f"{settings.PUBLIC_URL}/login/{token}"
