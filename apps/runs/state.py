"""The run state machine. This module and `finalize` own `status` and `waiting_on`.

Each function takes a batch and a run from `lock_run` or `next_in_line`, which hold its thread's lock.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from apps.core import sql
from apps.core.batch import Batch
from apps.events import log
from apps.events.models import Thread
from apps.runs.models import Run, Status

_BY_ID = f"SELECT {sql.columns(Run)} FROM runs_run WHERE id = ANY($1::uuid[])"
_FRONT_OF_LINE = f"""
    SELECT run.* FROM unnest($1::uuid[]) thread(id), LATERAL (
        SELECT {sql.columns(Run)} FROM runs_run
        WHERE thread_id = thread.id AND status IN ('queued', 'running') ORDER BY position LIMIT 2
    ) run
"""


class _Line:
    """The first open runs of one thread, and whether they are all of them."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.whole = True


def _held(batch: Batch, runs: Iterable[Run] = ()) -> dict[UUID, Run]:
    held: dict[UUID, Run] = batch.memo("runs", dict)
    for run in runs:
        held.setdefault(run.id, run)
    return held


def _lines(batch: Batch, thread: Thread) -> dict[UUID, _Line]:
    """One query loads the line of every thread that the batch holds."""
    lines: dict[UUID, _Line] = batch.memo("lines", dict)
    if thread.id not in lines:
        missing = [thread_id for thread_id in log.held_threads(batch) if thread_id not in lines]
        found = sql.fetch_models(Run, _FRONT_OF_LINE, sql.array(missing))
        loaded: dict[UUID, _Line] = defaultdict(_Line)
        for run in found:
            line = loaded[run.thread_id]
            line.runs.append(_held(batch, [run])[run.id])
            line.whole = len(line.runs) < 2
        lines.update({thread_id: loaded[thread_id] for thread_id in missing})
    return lines


def next_in_line(batch: Batch, thread: Thread) -> Run | None:
    """The thread's run in flight, or else the one that starts next."""
    lines = _lines(batch, thread)
    first = next((run for run in lines[thread.id].runs if not run.ended), None)
    if first or lines[thread.id].whole:
        return first
    batch.flush()
    del lines[thread.id]
    return next_in_line(batch, thread)


def lock_runs(batch: Batch, runs: Iterable[Any]) -> list[Run]:
    """Lock these runs' threads, and return the runs as they are now. Each needs only `id` and `thread_id`."""
    wanted = list(runs)
    log.lock_threads(batch, [run.thread_id for run in wanted])
    held = _held(batch)
    if missing := [run.id for run in wanted if run.id not in held]:
        _held(batch, sql.fetch_models(Run, _BY_ID, sql.array(missing)))
    return [held[run.id] for run in wanted if run.id in held]


def lock_run(batch: Batch, run: Any) -> Run:
    if found := lock_runs(batch, [run]):
        return found[0]
    raise Run.DoesNotExist


def peek(batch: Batch, run_id: UUID) -> Run | None:
    """A run as this batch sees it, without a lock, and so only for reading."""
    return _held(batch).get(run_id) or next(iter(sql.fetch_models(Run, _BY_ID, sql.array([run_id]))), None)


def thread_of(batch: Batch, run: Run) -> Thread:
    return log.held_threads(batch)[run.thread_id]


def emit(batch: Batch, run: Run, kind: str, data: dict[str, Any]) -> None:
    """Add an event to a run. Its last event is `run.sealed`, so one that comes later is dropped."""
    if not run.sealed_at:
        thread = thread_of(batch, run)
        log.append(batch, thread, run.id, [(kind, data)])
        if run.ended:
            run.last_cursor = thread.cursor
            batch.update(run)


def enqueue(batch: Batch, thread: Thread, run: Run) -> None:
    lines: dict[UUID, _Line] = batch.memo("lines", dict)
    line = _lines(batch, thread)[thread.id] if thread.cursor else lines.setdefault(thread.id, _Line())
    if line.whole:
        line.runs.append(run)
    run.waiting_on = "thread"
    _held(batch, [run])
    batch.insert(run)
    changed(batch, run)


def wait_on(batch: Batch, run: Run, reason: str | None) -> None:
    if run.waiting_on != reason and not run.ended:
        run.waiting_on = reason
        changed(batch, run)


def start(batch: Batch, run: Run, sandbox_id: UUID) -> None:
    """Commit the run to one generation. Its prompt is released only after this commits."""
    run.status, run.waiting_on, run.started_at = Status.RUNNING.value, None, batch.now
    run.sandbox_id, run.dispatches = sandbox_id, run.dispatches + 1
    if run.first_cursor is None:
        run.first_cursor = thread_of(batch, run).cursor
    changed(batch, run)
    batch.wake(f"sandbox:{sandbox_id}", run)


def requeue(batch: Batch, run: Run) -> None:
    """Take back a run that its generation is proven never to have started."""
    run.status, run.waiting_on, run.started_at, run.sandbox_id = Status.QUEUED.value, "thread", None, None
    changed(batch, run)


def changed(batch: Batch, run: Run) -> None:
    batch.update(run, last=run.status == Status.RUNNING)
    batch.wake(f"organization:{run.organization_id}")
