"""The last day's runs, hour by hour."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Count, F, FloatField, Max, Sum, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, TruncHour
from django.utils import timezone

from apps.operations.health import Scope
from apps.runs.models import Run

HOURS = 24
#: It keeps the dashboard quick on a day with millions.
MOST_RUNS = 50_000


@dataclass
class Hour:
    start: datetime
    outcomes: Counter[str] = field(default_factory=Counter)
    #: At its end, or now if it has not ended.
    queued: int = 0
    longest_wait: float = 0
    cost: float = 0


def _first_id(at: datetime) -> UUID:
    """Ids begin with their time, and unlike `created_at` they have an index."""
    return UUID(int=int(at.timestamp() * 1000) << 80)


def last_day(scope: Scope) -> tuple[list[Hour], bool]:
    """Each run counts in the hour that accepted it. The flag says that there were too many to count them all."""
    now = timezone.now()
    first = now.replace(minute=0, second=0, microsecond=0) - timedelta(hours=HOURS - 1)
    hours = {start: Hour(start) for start in (first + timedelta(hours=n) for n in range(HOURS))}
    runs = scope.of(Run).filter(id__gte=_first_id(first))
    beyond = runs.order_by("-id").values_list("id", flat=True)[MOST_RUNS:].first()
    left_queue = Coalesce("started_at", "finished_at")
    groups = (runs.filter(id__gt=beyond) if beyond else runs).values_list(
        TruncHour("created_at"), TruncHour(left_queue), "status"
    )
    figures = groups.annotate(
        count=Count("*"),
        wait=Max(Coalesce(left_queue, Value(now)) - F("created_at")),
        cost=Sum(Cast(KT("usage__cost_usd"), FloatField()), default=0),
    )
    for came, left, status, count, wait, cost in figures:
        if hour := hours.get(came):
            hour.outcomes[status] += count
            hour.longest_wait = max(hour.longest_wait, wait.total_seconds())
            hour.cost += cost
        for later in hours.values():
            if came <= later.start and (left is None or later.start < left):
                later.queued += count
    return list(hours.values()), beyond is not None
