"""The task state machine. This module owns `status` and `attempts`. Each function takes a locked task."""

import hashlib
from functools import lru_cache
from typing import Any
from uuid import UUID

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.core.batch import Batch, open_batch
from apps.core.problems import Problem
from apps.core.text import clip
from apps.runs import state
from apps.runs.models import Run, Status, WaitingOn
from apps.sandboxes import gateway
from apps.tools import locks, timing
from apps.tools.definitions import find_tool
from apps.tools.models import Task, Tool

TASK_UPDATED = "task.updated"
Failure = dict[str, str]


def failure(code: str, message: str) -> Failure:
    return {"code": code, "message": clip(message, 2000)}


@lru_cache(4096)
def queue_topic(organization_id: UUID, name: str, domain: str) -> str:
    return "queue:" + hashlib.sha256(f"{organization_id} {name} {domain}".encode()).hexdigest()[:32]


def tool_of(batch: Batch, task: Task) -> Tool:
    """A task that was started just as its tool was deleted runs out its time under the defaults."""
    return find_tool(batch, task.organization_id, task.name) or Tool(name=task.name)


def create(batch: Batch, task: Task, *, ready: bool = True) -> None:
    locks.hold(batch, [task])
    batch.insert(task)
    if run := locks.run_of(batch, task):
        run.translator["open_tasks"] = run.translator.get("open_tasks", 0) + 1
        task.pinned_to = run.translator.get("worker", "")
    (release if ready else _changed)(batch, task)


def release(batch: Batch, task: Task) -> None:
    """Let workers have it. Its clocks start now."""
    task.ready_at, task.deadline = batch.now, timing.later(batch.now, tool_of(batch, task).total_timeout_seconds)
    _changed(batch, task)


def hand_out(batch: Batch, task: Task, worker: str, poll_id: str) -> None:
    """A call back goes on with its attempt. Anything else begins a new one."""
    if not task.open_attempt:
        began = {"started_at": batch.now.isoformat(), "finished_at": None, "failure": None, "deliveries": 0}
        task.attempts.append({"number": len(task.attempts) + 1, **began})
    attempt = task.attempts[-1]
    attempt.update(status="running", worker=worker, poll=poll_id, deliveries=attempt["deliveries"] + 1)
    task.status, task.worker, task.heard_at = Status.RUNNING.value, worker, batch.now
    _changed(batch, task)
    run = locks.run_of(batch, task)
    if run and not task.pinned_to and run.settings.get("stateful", bool(run.settings.get("domain"))):
        _pin(batch, run, worker)


def delivery_id(task: Task) -> str | None:
    """Names one handing out. A report under any but the present one is stale."""
    if task.status != Status.RUNNING:
        return None
    return f"{task.id}.{len(task.attempts)}.{task.attempts[-1]['deliveries']}"


def extend_lease(batch: Batch, task: Task) -> None:
    task.heard_at = batch.now
    batch.update(task)


def call_back(batch: Batch, task: Task, seconds: float) -> None:
    task.attempts[-1]["status"] = "waiting"
    task.status, task.ready_at = Status.QUEUED.value, timing.later(batch.now, seconds)
    _changed(batch, task)


def fail_attempt(batch: Batch, task: Task, cause: Failure, *, terminal: bool = False) -> None:
    """Retry, if the policy allows it."""
    tool, count = tool_of(batch, task), len(task.attempts)
    _close_attempt(batch, task, Status.FAILED, cause)
    if terminal:
        finish(batch, task, Status.FAILED, cause=failure("terminal_error", cause["message"]))
    elif count > tool.retry_count:
        code = "timed_out" if cause["code"] == "timed_out" else "retries_exhausted"
        finish(batch, task, Status.FAILED, cause=failure(code, f"Attempt {count} of {count}: {cause['message']}"))
    else:
        task.status, task.output = Status.QUEUED.value, None
        task.ready_at = timing.later(batch.now, timing.retry_delay(tool, count - 1))
        _changed(batch, task)


def finish(batch: Batch, task: Task, status: Status, *, output: Any = None, cause: Failure | None = None) -> None:
    """Every way for a task to end. The first outcome stands."""
    if task.ended:
        return
    _close_attempt(batch, task, status, cause)
    task.status, task.output, task.failure, task.finished_at = status.value, output, cause, batch.now
    if (run := locks.run_of(batch, task)) and task.call_id:
        run.translator["open_tasks"] -= 1
        error = Problem(502, cause["code"], cause["message"]) if cause else None
        gateway.answer(batch, run, task.call_id, result=output, error=error)
    _changed(batch, task)
    batch.wake(f"task:{task.id}")


def cancel_task(actor: Actor, task: Task) -> Task:
    """It ends at once. Its worker hears at its next heartbeat."""
    with open_batch() as batch:
        task = locks.lock_task(batch, task.id, task.thread_id)
        if not task.ended:
            audit(actor, "task.cancelled", task)
            finish(batch, task, Status.CANCELLED, cause=failure("cancelled", f"{actor.name} cancelled the task."))
    return task


def unpin_task(actor: Actor, task: Task) -> Task:
    """Give up on the pinned worker and what it held. The task's run is pinned again to whichever comes next."""
    with open_batch() as batch:
        task = locks.lock_task(batch, task.id, task.thread_id)
        if task.pinned_to and not task.ended and (run := locks.run_of(batch, task)):
            audit(actor, "task.unpinned", task, worker=task.pinned_to)
            _pin(batch, run, "")
    return task


def _pin(batch: Batch, run: Run, worker: str) -> None:
    run.translator["worker"] = worker
    batch.update(run)
    for each in locks.open_tasks_of(batch, run):
        each.pinned_to = worker
        batch.update(each)
        if each.status == Status.QUEUED:
            _changed(batch, each)


def _close_attempt(batch: Batch, task: Task, status: Status, cause: Failure | None) -> None:
    if attempt := task.open_attempt:
        ending = "timed_out" if cause and cause["code"] == "timed_out" else status.value
        attempt.update(status=ending, failure=cause, finished_at=batch.now.isoformat())


def _changed(batch: Batch, task: Task) -> None:
    tool = tool_of(batch, task)
    task.stall, task.due_at = None, timing.first_look(task, tool)
    batch.update(task)
    if task.status == Status.QUEUED or (task.ended and tool.concurrency_limit):
        batch.wake(queue_topic(task.organization_id, task.name, task.domain))
    if run := locks.run_of(batch, task):
        announce(batch, run, task)


def announce(batch: Batch, run: Run, task: Task) -> None:
    last = task.attempts[-1] if task.attempts else {}
    about = {"task_id": str(task.id), "tool": task.name, "domain": task.domain or None, "status": task.status}
    latest = {"worker": last.get("worker"), "failure": task.failure or last.get("failure")}
    state.emit(batch, run, TASK_UPDATED, {**about, "attempt": len(task.attempts), **latest})
    batch.update(run)
    reason = WaitingOn.TOOL.value if run.translator["open_tasks"] else None
    if run.waiting_on in (None, WaitingOn.TOOL):
        state.wait_on(batch, run, reason)
    elif run.waiting_on == WaitingOn.RECONCILE and run.translator.get("was_waiting_on") in (None, WaitingOn.TOOL):
        run.translator["was_waiting_on"] = reason
