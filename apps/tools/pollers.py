"""Which workers are about. Sightings gather in memory, and the monitor stores them, so a poll costs no write."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from apps.core.duties import duty
from apps.tools.claim import Queue
from apps.tools.models import Poller, Task

KEPT = timedelta(days=7)
Sightings = dict[tuple[Queue, str], datetime]

_seen: Sightings = {}
_waiting: Counter[tuple[Queue, str]] = Counter()


def saw(queue: Queue, worker: str) -> None:
    _seen[queue, worker] = timezone.now()


@contextmanager
def polling(queue: Queue, worker: str) -> Iterator[None]:
    """A worker counts as seen for as long as its poll is open."""
    _waiting[queue, worker] += 1
    saw(queue, worker)
    try:
        yield
    finally:
        _waiting[queue, worker] -= 1
        if not _waiting[queue, worker]:
            del _waiting[queue, worker]


def take_sightings() -> Sightings:
    return {key: _seen.pop(key) for key in list(_seen)} | dict.fromkeys(_waiting, timezone.now())


def store(sightings: Sightings) -> None:
    # Sorted, so that two replicas lock the rows in one order.
    rows = [Poller(**queue._asdict(), worker=worker, seen_at=at) for (queue, worker), at in sorted(sightings.items())]
    identity = ["organization", "name", "domain", "worker"]
    Poller.objects.bulk_create(rows, update_conflicts=True, unique_fields=identity, update_fields=["seen_at"])


def stalled_within_reach(sightings: Sightings) -> Q | None:
    """The stalled tasks that one of these workers could take."""
    stalled = Task.objects.filter(stall__isnull=False, organization_id__in={q.organization_id for q, _ in sightings})
    kinds = set(stalled.values_list("organization_id", "name", "domain", "pinned_to").distinct())
    reached = {(*queue, pin) for queue, worker in sightings for pin in ("", worker)} & kinds
    each = (Q(organization_id=o, name=n, domain=d, pinned_to=p) for o, n, d, p in reached)
    return Q(*each, _connector=Q.OR) & Q(stall__isnull=False) if reached else None


@duty("forget_workers", every=3600)
def forget_workers() -> None:
    Poller.objects.filter(seen_at__lt=timezone.now() - KEPT).delete()
