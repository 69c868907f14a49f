"""What an organization may spend in a UTC day, and what it has spent."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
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

_SPENT = "coalesce(sum(cost_usd), 0), coalesce(sum(tokens) FILTER (WHERE cost_usd IS NULL), 0)::bigint"
_CHARGES = "spend_charge WHERE organization_id = $1 AND created_at >= $2"
_TODAY = f"""
    SELECT spent.*, own.daily_usd, own.daily_tokens FROM (
        SELECT {_SPENT} FROM {_CHARGES} AND ($3::uuid IS NULL OR run_id IS DISTINCT FROM $3)
    ) spent LEFT JOIN spend_budget own ON own.organization_id = $1
"""
_EARLIER = f"SELECT {_SPENT} FROM {_CHARGES} AND created_at < $3 AND run_id = $4"
_BY_DAY = f"""
    SELECT (created_at AT TIME ZONE 'UTC')::date, count(*), sum(tokens)::bigint, {_SPENT}
    FROM {_CHARGES} GROUP BY 1 ORDER BY 1 DESC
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


def last_days(organization_id: UUID, count: int) -> list[dict[str, Any]]:
    rows = sql.fetch(_BY_DAY, organization_id, midnight() - timedelta(days=count - 1))
    return [dict(zip(("day", "calls", "total_tokens", "usd", "unpriced_tokens"), row, strict=True)) for row in rows]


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
        if run.created_at < midnight():
            [(usd, tokens)] = sql.fetch(_EARLIER, run.organization_id, run.created_at, midnight(), run.id)
            day = day._replace(usd=day.usd - usd, unpriced_tokens=day.unpriced_tokens - tokens)
        yield {"feature": "model", "left": day.left}
