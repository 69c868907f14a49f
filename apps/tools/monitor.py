"""Enforces tasks' timeouts, and flags those that no worker is taking.

It runs in the web process, because only a server that is listening can tell that a worker is silent. Silence is
counted from no earlier than when this process began to listen, so an outage costs no healthy attempt.
"""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from apps.core import sql
from apps.core.background import in_database, service
from apps.core.batch import Batch, open_batch
from apps.core.hooks import Hook
from apps.runs import state
from apps.runs.models import Run, Status
from apps.tools import locks, pollers, tasks, timing
from apps.tools.models import Poller, Task, Tool
from apps.tools.timing import later

TASK_STALLED = "task.stalled"
TASKS_PER_COMMIT = 200
#: After an outage, the time that workers get to deliver results which they have been holding.
DELIVERY_SECONDS = 3
BROKEN_SECONDS = 60
_ANY_DUE = "SELECT 1 FROM tools_task WHERE due_at <= $1 ORDER BY due_at LIMIT 1"

#: Called once for each stall, in the transaction that flags it. The run, if there is one, is locked.
task_stalled: Hook[Callable[[Batch, Task, Run | None], None]] = Hook()
log = logging.getLogger(__name__)


class Sighting(NamedTuple):
    worker: str
    at: datetime


@service
async def monitor_tasks() -> None:
    up_since = timezone.now()  # A database error ends this function, and it is started again.
    while True:
        if await in_database(look, up_since, pollers.take_sightings()) < TASKS_PER_COMMIT:
            await asyncio.sleep(settings.MONITOR_SECONDS)


def look(up_since: datetime, sightings: pollers.Sightings) -> int:
    """Judge some of the tasks that are due, and say how many."""
    if sightings:
        pollers.store(sightings)
        if reached := pollers.stalled_within_reach(sightings):
            with transaction.atomic():
                free = Task.objects.filter(reached, due_at__gt=timezone.now())
                ids = free.select_for_update(no_key=True, skip_locked=True).values("id")
                Task.objects.filter(id__in=ids).update(due_at=timezone.now())
    return _judge_due(up_since) if sql.fetch(_ANY_DUE, timezone.now()) else 0


def _judge_due(up_since: datetime, only: Task | None = None) -> int:
    """A task that cannot be judged, as when a hook fails on it, is put off so that the others still are."""
    where, named = ("due_at <= $1 AND id = $2", [only.id]) if only else ("due_at <= $1", [])
    due: list[Task] = []
    try:
        with open_batch() as batch:
            due = locks.lock_free_tasks(
                batch, where, batch.now, *named, then=f"ORDER BY due_at LIMIT {TASKS_PER_COMMIT}"
            )
            for task in due:
                _judge(batch, task, tasks.tool_of(batch, task), up_since)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        if len(due) > 1:
            return sum(_judge_due(up_since, task) for task in due)
        log.exception("Tasks could not be judged: %s", due)
        broken = Task.objects.filter(id__in=[task.id for task in due], finished_at=None)
        broken.update(due_at=later(timezone.now(), BROKEN_SECONDS))
    return len(due)


def _judge(batch: Batch, task: Task, tool: Tool, up_since: datetime) -> None:
    assert task.deadline

    def fair(end: datetime) -> datetime:
        return later(up_since, DELIVERY_SECONDS) if end <= up_since else end

    total_ends, attempt_ends = fair(task.deadline), fair(timing.attempt_ends(task, tool) or task.deadline)
    if batch.now >= total_ends:
        cause = f"The task took longer than total_timeout_seconds ({tool.total_timeout_seconds:g})."
        return tasks.finish(batch, task, Status.FAILED, cause=tasks.failure("timed_out", cause))
    if batch.now >= attempt_ends:
        cause = f"The attempt took longer than timeout_seconds ({tool.timeout_seconds:g})."
        return tasks.fail_attempt(batch, task, tasks.failure("timed_out", cause))
    judge = _judge_silence if task.status == Status.RUNNING else _judge_waiting
    if look_again := judge(batch, task, tool, up_since):
        task.due_at = min(look_again, total_ends, attempt_ends)
        batch.update(task)


def _judge_silence(batch: Batch, task: Task, tool: Tool, up_since: datetime) -> datetime | None:
    lease_ends = timing.lease_ends(max(task.heard_at or up_since, up_since), tool)
    if batch.now < lease_ends:
        return lease_ends
    cause = f"Worker {task.worker} was silent past response_timeout_seconds ({tool.response_timeout_seconds:g})."
    tasks.fail_attempt(batch, task, tasks.failure("timed_out", cause))
    return None


def _judge_waiting(batch: Batch, task: Task, tool: Tool, up_since: datetime) -> datetime | None:
    """A task that waits behind busy workers, or behind a limit, is neither stalled nor without a worker."""
    assert task.ready_at
    kind = (task.organization_id, task.name, task.domain, task.pinned_to)
    last = batch.memo(("sighting", *kind), lambda: _last_sighting(batch, task))
    heard = max(up_since, last.at) if last else up_since
    gives_up = later(max(heard, task.ready_at), tool.poll_timeout_seconds)
    if batch.now >= gives_up:
        cause = f"{_absence(task, last)} It waited for poll_timeout_seconds ({tool.poll_timeout_seconds:g})."
        tasks.finish(batch, task, Status.FAILED, cause=tasks.failure("no_worker", cause))
        return None
    if task.stall and last and last.at > datetime.fromisoformat(task.stall["since"]):
        task.stall = None
        if run := locks.run_of(batch, task):
            tasks.announce(batch, run, task)
    stalls = later(heard if task.pinned_to else max(heard, task.ready_at), settings.STALL_SECONDS)
    if settings.STALL_SECONDS and not task.stall and batch.now >= stalls:
        _flag(batch, task, last)
    return gives_up if task.stall or not settings.STALL_SECONDS else min(gives_up, stalls)


def _last_sighting(batch: Batch, task: Task) -> Sighting | None:
    """Of a worker that could take this task. One that holds a lease is here now, though too busy to poll."""
    able = {"organization_id": task.organization_id, "name": task.name, "domain": task.domain}
    able |= {"worker": task.pinned_to} if task.pinned_to else {}
    batch.flush()
    for worker in Task.objects.filter(**able, status=Status.RUNNING).values_list("worker", flat=True)[:1]:
        return Sighting(worker, batch.now)
    found = Poller.objects.filter(**able).order_by("-seen_at").values_list("worker", "seen_at").first()
    return Sighting(*found) if found else None


def _absence(task: Task, last: Sighting | None) -> str:
    queue = f"tool {task.name} in " + (f"domain {task.domain}" if task.domain else "the default domain")
    when = f" at {last.at:%Y-%m-%d %H:%M:%S} UTC" if last else ""
    if task.pinned_to:
        return f"The run is pinned to worker {task.pinned_to}, which is not polling for {queue}" + (
            f", and last did{when}." if last else "."
        )
    return f"No worker is polling for {queue}. " + (f"The last was {last.worker}{when}." if last else "None has yet.")


def _flag(batch: Batch, task: Task, last: Sighting | None) -> None:
    message = _absence(task, last)
    if task.pinned_to:
        message += f" To let another worker take over, unpin task {task.id}."
    last_poller = last.worker if last else task.pinned_to or None
    task.stall = {"message": message, "last_poller": last_poller, "since": batch.now.isoformat()}
    if run := locks.run_of(batch, task):
        about = {"task_id": str(task.id), "tool": task.name, "domain": task.domain or None}
        state.emit(batch, run, TASK_STALLED, {**about, "last_poller": last_poller, "message": message})
    for react in task_stalled:
        react(batch, task, run)
