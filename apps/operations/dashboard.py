"""The admin's first page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.http import HttpRequest

from apps.accounts.admin_base import is_superuser, signed_in
from apps.operations.health import Health, Scope, health
from apps.operations.history import MOST_RUNS, Hour, last_day
from apps.runs.models import Status

RUNS = "/admin/runs/run/"
OUTBOX = "/admin/core/outboxrow/"
OUTCOMES = (Status.COMPLETED, Status.FAILED, Status.CANCELLED, Status.RUNNING, Status.QUEUED)


@dataclass(frozen=True)
class Tile:
    title: str
    value: str
    remark: str
    link: str
    alarming: bool = False


def span(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    unit, size = next(pair for pair in (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)) if seconds >= pair[1])
    return f"{seconds / size:.1f} {unit}"


def _tiles(now: Health, whole: bool) -> list[Tile]:
    approvals, reconciling = now.waiting["approval"], now.waiting["reconcile"]
    oldest = f"oldest {span(now.queue_seconds)}" if now.queue_seconds else "none held up"
    room = f"limit {settings.MAX_SANDBOXES} here" if whole else "working or idle"
    lag = f"{span(now.outbox_lag_seconds)} behind" if now.outbox_lag_seconds else "up to date"
    return [
        Tile(
            "Running",
            f"{now.open_runs['running']:,}",
            f"{approvals} awaiting approval",
            f"{RUNS}?status__exact=running",
        ),
        Tile("Queued", f"{now.open_runs['queued']:,}", oldest, f"{RUNS}?status__exact=queued"),
        Tile("Sandboxes", f"{now.sandboxes.total():,}", room, "/admin/sandboxes/sandbox/?state__exact=live"),
        Tile("Reconciling", f"{reconciling:,}", "with no link", f"{RUNS}?waiting_on=reconcile", reconciling > 0),
        Tile("Outbox", f"{now.outbox_pending:,}", lag, f"{OUTBOX}?dead__exact=0", now.outbox_lag_seconds > 60),
        Tile("Dead rows", f"{now.outbox_dead:,}", "in the outbox", f"{OUTBOX}?dead__exact=1", now.outbox_dead > 0),
    ]


def _chart(
    title: str, hours: list[Hour], parts: Callable[[Hour], dict[str, float]], show: Callable[[float], str], whole: Any
) -> dict[str, Any]:
    """`whole` makes the headline figure from the hours' own: their sum, or the highest."""
    totals = [sum(parts(hour).values()) for hour in hours]
    top = max(totals) or 1
    columns = [
        {
            "label": f"{hour.start:%H:%M}",
            "said": ", ".join(f"{show(value)} {name}".strip() for name, value in parts(hour).items() if value),
            "bars": [(name, f"{100 * value / top:.2f}") for name, value in parts(hour).items() if value],
        }
        for hour in hours
    ]
    return {"title": title, "figure": show(whole(totals)), "top": any(totals) and show(top), "columns": columns}


def _charts(hours: list[Hour]) -> list[dict[str, Any]]:
    count = "{:,.0f}".format
    outcomes = _chart("Runs by outcome", hours, lambda h: {s.value: h.outcomes[s] for s in OUTCOMES}, count, sum)
    outcomes["legend"] = [(status.value, count(sum(hour.outcomes[status] for hour in hours))) for status in OUTCOMES]
    return [
        outcomes,
        _chart("Spend", hours, lambda hour: {"": hour.cost}, "${:,.2f}".format, sum),
        _chart("Deepest queue, on the hour", hours, lambda hour: {"": hour.queued}, count, max),
        _chart("Longest wait to start", hours, lambda hour: {"": hour.longest_wait}, span, max),
    ]


def describe(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    actor, whole = signed_in(request), is_superuser(request)
    scope = Scope(actor.organization_id if actor and not whole else None)
    now, (hours, cut) = health(scope), last_day(scope)
    return context | {
        "whole": whole,
        "health": now,
        "tiles": _tiles(now, whole),
        "charts": _charts(hours),
        "cut_at": cut and f"{MOST_RUNS:,}",
    }
