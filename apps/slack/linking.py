"""Which member a Slack user acts as."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.db import transaction

from apps.accounts.actors import Actor, current_members
from apps.accounts.audit import audit
from apps.accounts.models import Member, Role
from apps.core import sql
from apps.core.problems import Problem
from apps.slack import mrkdwn
from apps.slack.models import Link, Workspace

LINK_LIFE = timedelta(hours=1)
_SALT = "slack.link"
_MEMBER = """
    SELECT member.id, account.username, member.role, account.is_superuser FROM slack_link link
    JOIN accounts_member member ON member.id = link.member_id AND member.removed_at IS NULL
    JOIN auth_user account ON account.id = member.user_id AND account.is_active
    WHERE link.organization_id = $1 AND link.slack_user_id = $2
"""


class Unlinked(Problem):
    """Its detail is Slack markup, with a link for that user alone."""


def actor_for(workspace: Workspace, user: str) -> Actor:
    """Raises a `Problem` unless this Slack user may start, stop and approve runs."""
    if not (found := sql.fetch(_MEMBER, workspace.organization_id, user)):
        token = signing.dumps([str(workspace.organization_id), workspace.team_id, user], salt=_SALT)
        link = mrkdwn.link(f"{settings.PUBLIC_URL}/slack/link/{token}", "Link your Slack account")
        raise Unlinked(403, "not_linked", f"{link} to your UseAgent account, then try again. The link lasts an hour.")
    member_id, name, role, superuser = found[0]
    actor = Actor(workspace.organization_id, member_id, name, role, superuser=superuser)
    actor.require(Role.MEMBER)
    return actor


def note_for(problem: Problem) -> str:
    return problem.detail if isinstance(problem, Unlinked) else mrkdwn.escape(problem.detail)


def read_token(token: str) -> tuple[Workspace, str] | None:
    try:
        organization_id, team_id, user = signing.loads(token, salt=_SALT, max_age=LINK_LIFE)
    except signing.BadSignature:
        return None
    workspace = Workspace.objects.filter(organization_id=UUID(organization_id), team_id=team_id).first()
    return (workspace, user) if workspace else None


@transaction.atomic
def link(actor: Actor, user: str, member: Member) -> Link:
    """A Slack user who is a current member's stays theirs until unlinked."""
    found = Link.objects.filter(organization_id=actor.organization_id, slack_user_id=user)
    found.exclude(member__in=current_members()).delete()
    made, new = found.get_or_create(
        organization_id=actor.organization_id, slack_user_id=user, defaults={"member": member}
    )
    if made.member_id != member.id:
        raise Problem(409, "already_linked", f"That Slack user is linked to {made.member}. An owner can unlink them.")
    if new:
        audit(actor, "slack.linked", made)
    return made
