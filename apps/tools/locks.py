"""Locking tasks through a batch. A run's thread is always locked before its task."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from apps.core import sql
from apps.core.batch import Batch
from apps.events import log
from apps.runs import state
from apps.runs.models import Run
from apps.tools.models import Task

_SELECT = f"SELECT {sql.columns(Task)} FROM tools_task task"
_THREAD_IS_FREE = """(
    task.thread_id IS NULL
    OR (SELECT true FROM events_thread WHERE id = task.thread_id FOR NO KEY UPDATE SKIP LOCKED)
)"""


def hold(batch: Batch, tasks: Iterable[Task]) -> list[Task]:
    """The batch's one instance of each."""
    held: dict[UUID, Task] = batch.memo("tasks", dict)
    return [held.setdefault(task.id, task) for task in tasks]


def lock_free_tasks(batch: Batch, where: str, *parameters: Any, then: str = "") -> list[Task]:
    """Those that match and that nobody else holds. It never waits, so the group commit can use it."""
    batch.flush()
    statement = f"{_SELECT} WHERE {where} AND {_THREAD_IS_FREE} {then} FOR NO KEY UPDATE SKIP LOCKED"
    tasks = hold(batch, sql.fetch_models(Task, statement, *parameters))
    state.lock_runs(batch, [_run_named_by(task) for task in tasks if task.run_id])
    return tasks


def lock_task(batch: Batch, task_id: UUID | str, thread_id: UUID | None) -> Task:
    log.lock_threads(batch, [thread_id] if thread_id else [])
    batch.flush()
    return hold(batch, [Task.objects.select_for_update(no_key=True).get(id=task_id)])[0]


def open_tasks_of(batch: Batch, run: Run) -> list[Task]:
    """The run must be locked, and that covers its tasks."""
    batch.flush()
    return hold(batch, Task.objects.filter(run_id=run.id, finished_at=None))


def run_of(batch: Batch, task: Task) -> Run | None:
    return next(iter(state.lock_runs(batch, [_run_named_by(task)])), None) if task.run_id else None


def _run_named_by(task: Task) -> SimpleNamespace:
    return SimpleNamespace(id=task.run_id, thread_id=task.thread_id)
