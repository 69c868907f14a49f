"""The organization that the checks in production have to themselves."""

from django.contrib.auth.models import User

from apps.accounts import keys, membership
from apps.accounts.actors import current_members, member_actor
from apps.commands.cancel import cancel_runs
from apps.runs.models import OPEN, Run

ORGANIZATION = "release-checks"
USERNAME = "release checks"  # Nobody can sign up under a name with a space.


def new_key() -> str:
    user = User.objects.filter(username=USERNAME).first() or User.objects.create_user(USERNAME)
    owner = current_members().filter(user=user).first() or membership.create_organization(name=ORGANIZATION, owner=user)
    return keys.create_key(member_actor(owner), owner, name="Release checks")[1]


def clear_up() -> None:
    """Revoke the key, and cancel what a failed or interrupted case left running."""
    for owner in current_members().filter(user__username=USERNAME):
        for key in owner.keys.filter(revoked_at=None):
            keys.revoke_key(member_actor(owner), key)
        if left := Run.objects.filter(organization_id=owner.organization_id, status__in=OPEN):
            cancel_runs(member_actor(owner), left)
