"""What an organization may spend in a UTC day, and what it has spent."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Q, Sum
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.commands.accept import admit
from apps.core import sql
from apps.core.batch import Batch
from apps.core.problems import Problem
from apps.engines.catalog import PACKAGED, SHELL
from apps.engines.models import Engine
from apps.engines.translate import Frame
from apps.events.models import Thread
from apps.runs.ingest import on_frame
from apps.runs.models import Run
from apps.sandboxes.grants import grant
from apps.sandboxes.instructions import tell
from apps.spend.models import Budget, Charge

TOTALS = {
    "usd": Sum("cost_usd", default=0),
    "unpriced_tokens": Sum("tokens", filter=Q(cost_usd=None), default=0),
}
# `TOTALS` with the budget, prepared: a run asks as it is accepted, and again before its prompt.
_TODAY = """
    SELECT spent.*, own.daily_usd, own.daily_tokens FROM (
        SELECT coalesce(sum(cost_usd), 0), coalesce(sum(tokens) FILTER (WHERE cost_usd IS NULL), 0)::bigint
        FROM spend_charge WHERE organization_id = $1 AND created_at >= $2
            AND ($3::uuid IS NULL OR run_id IS DISTINCT FROM $3)
    ) spent LEFT JOIN spend_budget own ON own.organization_id = $1
"""
grant(Budget, "SELECT")
grant(Charge, "SELECT")


class Day(NamedTuple):
    usd: float
    unpriced_tokens: int
    daily_usd: float
    daily_tokens: int

    @property
    def left(self) -> dict[str, float]:
        """For a keeper."""
        return {"usd_left": self.daily_usd - self.usd, "tokens_left": self.daily_tokens - self.unpriced_tokens}

    @property
    def exhausted(self) -> str | None:
        """Why nothing more may be spent today."""
        if self.usd >= self.daily_usd:
            reached = f"${self.daily_usd:,g}"
        elif self.unpriced_tokens >= self.daily_tokens:
            reached = f"{self.daily_tokens:,} tokens of unknown price"
        else:
            return None
        return f"The organization has used its daily budget of {reached}. It starts again at 00:00 UTC."


def midnight() -> datetime:
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)


def today(organization_id: UUID, *, without_run: UUID | None = None) -> Day:
    [(usd, tokens, daily_usd, daily_tokens)] = sql.fetch(_TODAY, organization_id, midnight(), without_run)
    return Day(usd, tokens, _lower(daily_usd, settings.MAX_DAILY_USD), _lower(daily_tokens, settings.MAX_DAILY_TOKENS))


def _lower(own: Any, operators: Any) -> Any:
    return operators if own is None else min(own, operators)


@admit
def refuse_when_spent(batch: Batch, actor: Actor, settled: dict[str, Any], thread: Thread | None) -> None:
    name, organization_id = settled["engine"], actor.organization_id
    if name == SHELL or not (why := batch.memo(("day", organization_id), lambda: today(organization_id)).exhausted):
        return
    if name in PACKAGED or Engine.objects.filter(organization_id=organization_id, name=name).exclude(connection=""):
        raise Problem(429, "budget_exceeded", why)


@on_frame["charge"]
def store_charge(batch: Batch, run: Run, frame: Frame) -> None:
    charged = {name: frame[name] for name in ("model", "tokens", "cost_usd")}
    batch.insert(Charge(organization_id=run.organization_id, run_id=run.id, created_at=batch.now, **charged))


@tell
def say_what_is_left(run: Run) -> Iterator[dict[str, Any]]:
    """Others spend, owners change the budget, and days end. The keeper counts the run's own spend, from its start."""
    if run.usage:
        day = today(run.organization_id, without_run=run.id)
        own = Charge.objects.filter(organization_id=run.organization_id, run_id=run.id)
        earlier = own.filter(created_at__gte=run.created_at, created_at__lt=midnight()).aggregate(**TOTALS)
        day = day._replace(**{name: getattr(day, name) - spent for name, spent in earlier.items()})
        yield {"feature": "model", "left": day.left}
