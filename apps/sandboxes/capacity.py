"""Gives this machine's sandboxes to waiting runs, and takes them back from idle threads."""

import asyncio
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any

from django.conf import settings

from apps.accounts.actors import Actor
from apps.commands.accept import admit
from apps.commands.dispatch import FREED, WANTED, dispatch
from apps.core import sql
from apps.core.background import in_database, service
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.problems import Problem
from apps.core.wakeups import hub
from apps.events import log
from apps.events.models import Thread
from apps.runs import state
from apps.runs.models import WaitingOn
from apps.sandboxes import lifecycle
from apps.sandboxes.fairness import Fairness, Share, Waiting
from apps.sandboxes.models import STANDING, Sandbox, State
from apps.sandboxes.providers import provider
from apps.sandboxes.providers.base import Start
from apps.sandboxes.replicas import has_space

POLL_SECONDS = 2
PACE_SECONDS = 0.02  # While runs wait, every finish asks for another look.
STARTS_PER_PASS = 4

# It steps from lane to lane through the index, so a backlog of any length costs the same.
_WAITING = """
    WITH RECURSIVE lanes(lane) AS (
        (SELECT lane FROM runs_run WHERE waiting_on = 'capacity' ORDER BY lane LIMIT 1)
        UNION ALL
        SELECT (SELECT lane FROM runs_run WHERE waiting_on = 'capacity' AND lane > lanes.lane ORDER BY lane LIMIT 1)
        FROM lanes WHERE lane IS NOT NULL
    )
    SELECT run.* FROM lanes, LATERAL (
        SELECT organization_id FROM runs_run WHERE waiting_on = 'capacity' AND lane = lanes.lane ORDER BY id LIMIT 1
    ) head JOIN accounts_organization owner ON owner.id = head.organization_id AND NOT owner.paused, LATERAL (
        SELECT id, thread_id, organization_id, member_id, lane FROM runs_run run
        WHERE waiting_on = 'capacity' AND lane = lanes.lane AND coalesce((
            SELECT machine FROM sandboxes_workspace WHERE thread_id = run.thread_id AND NOT abandoned
        ), $1) = $1
        ORDER BY id LIMIT $2
    ) run
"""
_STANDING = """
    SELECT sandbox.*, thread.active_at, thread.sandbox_id IS NOT DISTINCT FROM sandbox.id AS offered,
        running.id IS NOT NULL AS busy, running.waiting_on IS NOT DISTINCT FROM 'children' AS lending,
        (SELECT true FROM runs_run WHERE thread_id = thread.id AND status = 'queued' LIMIT 1) AS backed_up
    FROM sandboxes_sandbox sandbox
    JOIN events_thread thread ON thread.id = sandbox.thread_id
    LEFT JOIN runs_run running ON running.thread_id = thread.id AND running.status = 'running'
    WHERE machine = %s AND state IN ('starting', 'live', 'adopting', 'saving', 'stopping')
"""
_fairness = Fairness()


@admit
def refuse_without_isolation(batch: Batch, actor: Actor, settled: dict[str, Any], thread: Thread | None) -> None:
    if problem := batch.memo("isolation", provider().problem):
        raise Problem(503, "sandbox_unavailable", problem)


@service
async def keep_allocating() -> None:
    needless: str | None = None

    def hear(topic: str, parcel: object) -> None:
        if topic != needless:
            alarm.ring()

    with hub.alarm("capacity") as alarm, ExitStack() as listening:
        for topic in (WANTED, FREED):
            hub.add(topic, listener := partial(hear, topic))
            listening.callback(hub.remove, topic, listener)
        while True:
            needless = None
            needless = await in_database(allocate)
            if needless != FREED:
                await asyncio.sleep(PACE_SECONDS)
            await alarm.wait(POLL_SECONDS)


def allocate() -> str | None:
    """One pass. Returns the wake-up that cannot change anything until the next."""
    machine = provider().machine
    with open_batch() as batch:
        sql.lock(f"capacity:{machine}")
        rows = sql.fetch(_WAITING, machine, settings.MAX_SANDBOXES + 1)
        waiting = [Waiting(row[0], row[1], Share(*row[2:])) for row in rows]
        standing = _standing(machine)
        if not has_space():
            _close_doors(batch, standing)
            return None
        housed = {sandbox.thread_id: sandbox for sandbox in standing}
        _resume(batch, [run for run in waiting if run.thread_id in housed and housed[run.thread_id].offered])
        homeless = [run for run in waiting if run.thread_id not in housed]
        # A parent that waits for its children lends them its place.
        counted = [sandbox for sandbox in standing if not sandbox.lending]
        room = max(0, settings.MAX_SANDBOXES - len(counted))
        busy = [Share(each.organization_id, each.member_id, each.lane) for each in counted if each.busy]
        chosen = list(islice(_fairness.order(homeless, busy), min(room, STARTS_PER_PASS)))
        starts = _house(batch, chosen)
        _make_room(batch, counted, wanted=len(homeless) - room, spare={run.thread_id for run in waiting})
        if starts and len(homeless) > len(starts) < room:
            batch.wake("capacity")
    for start in starts:
        crash_point("dispatch.before_start")
        lifecycle.launch(start)
    if len(waiting) == len(starts):
        return FREED
    return WANTED if len(homeless) > room == len(starts) else None


def _standing(machine: str) -> list[Any]:
    return list(Sandbox.objects.raw(_STANDING, [machine]))


def _free_threads(batch: Batch, items: list[Any]) -> dict[Any, Thread]:
    """Never waits for a lock, so it needs no order. What it skips, the next pass takes."""
    threads = log.lock_threads(batch, [item.thread_id for item in items], skip_locked=True)
    if len(threads) < len(items):
        batch.wake("capacity")
    return threads


def _close_doors(batch: Batch, standing: list[Any]) -> None:
    """Below the free-space floor, runs in flight go on, and no other starts: not even in a sandbox that is up."""
    offered = [each for each in standing if each.offered]
    free = _free_threads(batch, offered)
    for sandbox in (each for each in offered if each.thread_id in free):
        lifecycle.withdraw(batch, sandbox)
    _make_room(batch, standing, wanted=0, spare=set())
    batch.wake("duty:floor")


def _resume(batch: Batch, runs: list[Waiting]) -> None:
    """These have a sandbox, and waited only because their organization was paused."""
    for thread in _free_threads(batch, runs).values():
        dispatch(batch, thread)


def _house(batch: Batch, chosen: list[Waiting]) -> list[Start]:
    starts = []
    for thread in _free_threads(batch, chosen).values():
        run = state.next_in_line(batch, thread)
        elsewhere = Sandbox.objects.filter(thread_id=thread.id, state__in=STANDING)
        if run and run.waiting_on == WaitingOn.CAPACITY and not elsewhere.exists():
            starts.append(lifecycle.create(batch, thread, run))
    return starts


def _make_room(batch: Batch, counted: list[Any], *, wanted: int, spare: set[Any]) -> None:
    """Stop sandboxes that are withdrawn or long idle, and as many other idle ones as runs are short of."""
    wanted -= sum(sandbox.state == State.STOPPING or not sandbox.offered for sandbox in counted)
    live = sorted((each for each in counted if each.state == State.LIVE), key=lambda each: each.active_at)
    stops = {}
    for sandbox in (each for each in live if not each.busy):
        if not sandbox.offered:
            stops[sandbox] = "its turn was over"
        elif sandbox.thread_id in spare:
            continue
        elif wanted > 0 or batch.now - sandbox.active_at > timedelta(seconds=settings.IDLE_SECONDS):
            stops[sandbox] = "another run needed its place" if wanted > 0 else "idle"
            wanted -= 1
    # A thread with an endless queue of replies would otherwise keep its place for ever.
    since = batch.now - timedelta(seconds=settings.SLICE_SECONDS)
    hogs = [each for each in live if each.busy and each.backed_up and each.offered and each.created_at < since]
    hogs = hogs[: max(wanted, 0)]
    free = _free_threads(batch, [*stops, *hogs])
    for sandbox in (each for each in (*stops, *hogs) if each.thread_id in free):
        if sandbox in hogs:
            lifecycle.withdraw(batch, sandbox)
        elif not lifecycle.run_in(batch, sandbox):
            lifecycle.stop(batch, lifecycle.lock(batch, sandbox), stops[sandbox])
