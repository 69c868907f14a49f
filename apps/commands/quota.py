"""The limit on an organization's waiting runs."""

import time
from uuid import UUID

from django.conf import settings

from apps.core.batch import Batch
from apps.core.problems import Problem
from apps.runs.models import Run, Status

RECOUNT_SECONDS = 5
_room: dict[UUID, tuple[int, float]] = {}


def take_place(batch: Batch, organization_id: UUID) -> None:
    """Counting a long queue is slow, so each process counts once and then spends the room that it found."""
    room, counted_at = _room.get(organization_id, (0, 0.0))
    if room <= 0 or time.monotonic() - counted_at > RECOUNT_SECONDS:
        if room <= 0:
            batch.flush()
        waiting = Run.objects.filter(organization_id=organization_id, status=Status.QUEUED).count()
        room, counted_at = settings.MAX_QUEUED - waiting, time.monotonic()
    if room <= 0:
        detail = f"The organization has {settings.MAX_QUEUED:,} runs waiting, which is USEAGENT_MAX_QUEUED."
        raise Problem(429, "queue_full", detail)
    _room[organization_id] = (room - 1, counted_at)
