"""Group commit: one thread per process commits whatever steps are waiting, in one transaction.

A lone step waits for nobody. A step that raises is tried again alone, so it cannot fail its neighbours, and a
step whose thread is locked elsewhere is put back, so it cannot hold them up.
"""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import InterfaceError, OperationalError, connection

from apps.core.batch import Batch, open_batch

MAX_STEPS = 256
SMALL_BYTES = 4096
BULK_BYTES_PER_COMMIT = 32 * 1024  # More lets a few noisy runs delay everybody's replies.
LOCK_PATIENCE_SECONDS = 30

# Prepared plans are kept, and one made while a table was small would scan it for ever after.
PLANNER = (
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; "
    "SET enable_bitmapscan = off; SET plan_cache_mode = force_generic_plan"
)

#: Does one kind of step for many items. It returns a result or an exception for each.
Handler = Callable[[Batch, list[Any]], Sequence[Any]]
#: Locks what it can of these threads without waiting, and returns the ids that it could not lock.
Locker = Callable[[Batch, set[UUID]], set[UUID]]
log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class Step:
    handler: Handler
    item: Any
    thread_id: UUID | None
    size: int
    future: asyncio.Future[Any]
    since: float = field(default_factory=time.monotonic)


class Writer:
    def __init__(self, lock: Locker) -> None:
        self._lock = lock
        self._waiting: list[Step] = []
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._may_have_committed = self._took_bulk = False

    def submit(self, handler: Handler, item: Any, *, thread_id: UUID | None, size: int) -> asyncio.Future[Any]:
        """The future resolves after the commit. One thread's steps are done in the order they came."""
        step = Step(handler, item, thread_id, size, asyncio.get_running_loop().create_future())
        with self._changed:
            self._waiting.append(step)
            self._changed.notify()
        if not self._thread:
            self._thread = threading.Thread(target=self._serve, name="writer", daemon=True)
            self._thread.start()
        return step.future

    def _serve(self) -> None:
        while True:
            steps = self._take()
            results = self._commit(steps)
            locked = [step for step in steps if step not in results]
            if results:
                steps[0].future.get_loop().call_soon_threadsafe(_resolve, results)
            with self._changed:
                self._waiting[:0] = locked
                if not results:
                    self._changed.wait(0.002)

    def _take(self) -> list[Step]:
        """Every small step, and the oldest bulk ones. Small steps that have waited out a bulk commit go alone."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            taken, left = _choose(self._waiting, 0) if self._took_bulk else ([], [])
            if not taken:
                taken, left = _choose(self._waiting, BULK_BYTES_PER_COMMIT)
            self._waiting, self._took_bulk = left, any(step.size > SMALL_BYTES for step in taken)
            return taken

    def _commit(self, steps: list[Step]) -> dict[Step, Any]:
        reused, self._may_have_committed = connection.connection is not None, False
        try:
            return self._attempt(steps)
        except (OperationalError, InterfaceError) as error:
            if connection.connection:
                connection.connection.close()  # So that the pool does not hand on our planner settings.
            connection.close()
            # The connection may have died while it lay idle, with the database long since back.
            return self._commit(steps) if reused and not self._may_have_committed else dict.fromkeys(steps, error)
        except Exception as error:
            if len(steps) == 1:
                return {steps[0]: error}
        results: dict[Step, Any] = {}
        locked = set()
        for step in steps:
            if step.thread_id not in locked:
                results |= self._commit([step])
                if step not in results:
                    locked.add(step.thread_id)
        return results

    def _attempt(self, steps: list[Step]) -> dict[Step, Any]:
        if connection.connection is None:
            with connection.cursor() as cursor:
                cursor.execute(PLANNER)
        results: dict[Step, Any] = {}
        with open_batch() as batch:
            locked = self._lock(batch, {step.thread_id for step in steps if step.thread_id})
            groups = defaultdict(list)
            for step in steps:
                if step.thread_id not in locked:
                    groups[step.handler].append(step)
                elif time.monotonic() - step.since > LOCK_PATIENCE_SECONDS:
                    results[step] = OperationalError(f"Thread {step.thread_id} stayed locked.")
                else:
                    step.size = 0  # So that a locked thread's steps leave room for the others.
            for handler, group in groups.items():
                results.update(zip(group, handler(batch, [step.item for step in group]), strict=True))
            self._may_have_committed = True
        return results


def _choose(waiting: list[Step], bulk_bytes: int) -> tuple[list[Step], list[Step]]:
    """Those to do now, and the rest. No step overtakes an earlier one of its thread."""
    taken: list[Step] = []
    left: list[Step] = []
    passed_over: set[UUID | None] = set()
    for step in waiting:
        full = len(taken) >= MAX_STEPS or (step.size > SMALL_BYTES and bulk_bytes <= 0)
        if full or (step.thread_id and step.thread_id in passed_over):
            passed_over.add(step.thread_id)
            left.append(step)
        else:
            bulk_bytes -= step.size if step.size > SMALL_BYTES else 0
            taken.append(step)
    return taken, left


def _resolve(results: dict[Step, Any]) -> None:
    for step, result in results.items():
        if step.future.cancelled():
            continue
        if isinstance(result, Exception):
            step.future.set_exception(result)
        else:
            step.future.set_result(result)
