"""How things stand now, for the dashboard and for Prometheus. It is read from the database, so any replica can say."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Organization
from apps.core.models import OutboxRow, Process
from apps.runs.models import OPEN, Run, Status, WaitingOn
from apps.sandboxes.models import STANDING, Sandbox

#: As long as a supervisor waits before it restarts a child.
SILENCE_SECONDS = 30
#: A machine that has been silent for this long is taken to be retired.
FORGOTTEN = timedelta(hours=1)


@dataclass(frozen=True)
class Scope:
    """One organization, or with None, the whole installation."""

    organization_id: UUID | None

    def of(self, model: Any) -> QuerySet[Any]:
        field = "id" if model is Organization else "organization_id"
        return model.objects.filter(**{field: self.organization_id} if self.organization_id else {})


@dataclass(frozen=True)
class ProcessHealth:
    name: str
    restarts: int
    silent_seconds: float

    @property
    def up(self) -> bool:
        return self.silent_seconds < SILENCE_SECONDS


@dataclass(frozen=True)
class Health:
    open_runs: Counter[str]
    waiting: Counter[str]
    #: How long the oldest run that lacks only a sandbox has waited. A reply behind a long run is not late.
    queue_seconds: float
    sandboxes: Counter[str]
    outbox_pending: int
    outbox_dead: int
    outbox_lag_seconds: float
    paused: list[str]
    processes: list[ProcessHealth]


def health(scope: Scope) -> Health:
    now = timezone.now()

    def age(since: datetime | None) -> float:
        return max(0.0, (now - since).total_seconds()) if since else 0.0

    open_runs: Counter[str] = Counter()
    waiting: Counter[str] = Counter()
    queue_seconds = 0.0
    kinds = scope.of(Run).filter(status__in=OPEN).values_list("status", "waiting_on")
    for status, reason, count, oldest in kinds.annotate(count=Count("*"), oldest=Min("created_at")):
        open_runs[status] += count
        waiting[reason] += count
        if (status, reason) == (Status.QUEUED, WaitingOn.CAPACITY):
            queue_seconds = age(oldest)
    standing = scope.of(Sandbox).filter(state__in=STANDING).values_list("state").annotate(Count("id"))
    alive = Q(dead=False)
    # Rows of a lane wait behind one that is backing off, which is the receiver's delay and not ours.
    unhindered = alive & (Q(lane="") | Q(attempts__gt=0))
    outbox = scope.of(OutboxRow).aggregate(
        pending=Count("id", filter=alive), failed=Count("id", filter=~alive), due=Min("next_try_at", filter=unhindered)
    )
    processes = [] if scope.organization_id else Process.objects.filter(seen_at__gt=now - FORGOTTEN).order_by("name")
    return Health(
        open_runs=open_runs,
        waiting=waiting,
        queue_seconds=queue_seconds,
        sandboxes=Counter(dict(standing)),
        outbox_pending=outbox["pending"],
        outbox_dead=outbox["failed"],
        outbox_lag_seconds=age(outbox["due"]),
        paused=list(scope.of(Organization).filter(paused=True).values_list("name", flat=True)),
        processes=[ProcessHealth(each.name, each.restarts, age(each.seen_at)) for each in processes],
    )
