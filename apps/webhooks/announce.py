"""Turns what happened into a delivery for each webhook that wants it."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

import msgspec

from apps.approvals.decide import approval_requested
from apps.approvals.models import Approval
from apps.core import outbox
from apps.core.batch import Batch
from apps.core.models import OutboxRow
from apps.runs.canonicalize import runs_sealed
from apps.runs.models import Run
from apps.runs.serializers import describe
from apps.tools.models import Task
from apps.tools.monitor import task_stalled
from apps.webhooks import deliver
from apps.webhooks.models import Webhook

MAX_TEXT = 64 * 1024


@runs_sealed
def announce_runs(batch: Batch, runs: list[Run]) -> None:
    webhooks = _listening({run.organization_id for run in runs})
    for run in runs if webhooks else ():
        _fan_out(batch, webhooks, run.organization_id, "run.finished", partial(_described, run))


def _described(run: Run) -> dict[str, Any]:
    data = dict(describe(run))
    long = [name for name in ("prompt", "result") if len(data[name] or "") > MAX_TEXT]
    return data | {name: data[name][:MAX_TEXT] for name in long} | {"truncated": long}


@approval_requested
def announce_approval(batch: Batch, run: Run, approval: Approval) -> None:
    data = {name: getattr(approval, name) for name in ("id", "title", "subject", "detail", "expires_at")}
    _announce_later(batch, run.organization_id, "approval.requested", data | _about(run))


@task_stalled
def announce_stall(batch: Batch, task: Task, run: Run | None) -> None:
    data = {"id": task.id, "tool": task.name, "domain": task.domain or None, **(task.stall or {})}
    _announce_later(batch, task.organization_id, "task.stalled", data | _about(run))


def _about(run: Run | None) -> dict[str, Any]:
    if not run:
        return {"run_id": None, "thread_id": None, "url": None, "metadata": {}}
    return {"run_id": run.id, "thread_id": run.thread_id, "url": run.url, "metadata": run.metadata}


def _announce_later(batch: Batch, organization_id: UUID, event: str, data: dict[str, Any]) -> None:
    """The caller may be working for a sandbox, under a role that cannot read webhooks."""
    payload = {"event": event, "data": msgspec.to_builtins(data)}
    outbox.enqueue(batch, "webhooks.announce", payload, organization_id=organization_id)


@outbox.local("webhooks.announce")
def announce(batch: Batch, rows: list[OutboxRow]) -> None:
    webhooks = _listening({row.organization_id for row in rows})
    for row in rows:
        _fan_out(batch, webhooks, row.organization_id, row.payload["event"], row.payload["data"].copy)


def _listening(organization_ids: set[UUID]) -> list[Webhook]:
    return list(Webhook.objects.filter(organization_id__in=organization_ids, enabled=True))


def _fan_out(
    batch: Batch, webhooks: list[Webhook], organization_id: UUID, event: str, data: Callable[[], dict[str, Any]]
) -> None:
    for webhook in webhooks:
        if webhook.organization_id == organization_id and event in webhook.events:
            deliver.add(batch, webhook, event, data())
