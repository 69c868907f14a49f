"""Short-lived facts that all processes share, and the upkeep of Slack's tables."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from apps.core import sql
from apps.core.duties import duty
from apps.core.ids import new_id
from apps.slack.models import Conversation, Mark, Post

HISTORY = timedelta(days=90)
_FIRST = """
    INSERT INTO slack_mark (id, created_at, organization_id, key, until)
    VALUES ($1, now(), $2, $3, now() + interval '7 days') ON CONFLICT DO NOTHING RETURNING 1
"""


def first_time(organization_id: UUID, key: str) -> bool:
    """Of two transactions that ask at once, the second waits for the first."""
    return bool(sql.fetch(_FIRST, new_id(), organization_id, key))


def forget(organization_id: UUID, key: str) -> None:
    Mark.objects.filter(organization_id=organization_id, key=key).delete()


def hold(organization_id: UUID, key: str, seconds: float) -> None:
    mark = Mark(organization_id=organization_id, key=key, until=timezone.now() + timedelta(seconds=seconds))
    Mark.objects.bulk_create(
        [mark], update_conflicts=True, update_fields=["until"], unique_fields=["organization", "key"]
    )


def seconds_held(organization_id: UUID, key: str) -> float:
    mark = Mark.objects.filter(organization_id=organization_id, key=key).first()
    return max(0, (mark.until - timezone.now()).total_seconds()) if mark else 0


@duty("slack.history", every=3600)
def forget_the_old() -> None:
    now = timezone.now()
    Mark.objects.filter(until__lt=now).delete()
    Post.objects.filter(created_at__lt=now - HISTORY).delete()
    Conversation.objects.filter(created_at__lt=now - HISTORY, thread_id=None).delete()
