"""What workers say about their attempts: heartbeats, results and failures."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from uuid import UUID

import msgspec
from django.conf import settings

from apps.accounts.actors import Actor
from apps.core import sql
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.problems import Problem, invalid
from apps.core.text import storable
from apps.runs.models import Status
from apps.tools import locks, pollers, tasks
from apps.tools.claim import Poll, Queue
from apps.tools.definitions import require_worker
from apps.tools.models import WEEK, Task

MAX_REPORTS = 1000
LOG_KEPT = 4000
STATUSES = ("COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR", "IN_PROGRESS")
UNFIT_CODES = ("result_too_large", "result_not_json")
_DELIVERY = r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.\d{1,9}\.\d{1,9}"
_IN_RAW_BODY = re.compile(rf'"taskId"\s*:\s*"({_DELIVERY})"'.encode())
_EXISTING = "SELECT id FROM tools_task WHERE id = ANY($1::uuid[])"


@dataclass(frozen=True, slots=True)
class Report:
    actor: Actor
    delivery: str
    #: None if `delivery` is not one of ours.
    task_id: UUID | None
    status: str
    output: Any = None
    cause: tasks.Failure | None = None
    #: For IN_PROGRESS: when to hand the task out again. None for a heartbeat.
    call_back_after: float | None = None
    log: str = ""


class Receipt(NamedTuple):
    #: With `locked`, nothing was done and the report must be submitted again.
    verdict: Literal["accepted", "stale", "unknown", "locked"]
    #: A poll for the same worker's next task.
    following: Poll | None = None


def read_reports(actor: Actor, body: bytes, *, whole: bool, many: bool) -> list[Report]:
    """A report whose result cannot be kept still fails its attempt, so that the worker does not resend it for ever."""
    if not whole:
        return [_unreadable(actor, b"" if many else body, _too_large())]
    try:
        value = json.loads(body.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError) as error:
        cause = tasks.failure("result_not_json", f"The result is not JSON: {error}.")
        return [_unreadable(actor, b"" if many else body, cause)]  # In a list, there is no telling whose it is.
    if many and not (isinstance(value, list) and len(value) <= MAX_REPORTS):
        raise Problem(400, "invalid", f"The body must be a list of at most {MAX_REPORTS} reports.")
    return [_read(actor, each) for each in (value if many else [value])]


def _too_large() -> tasks.Failure:
    return tasks.failure("result_too_large", f"The result is over the limit of {settings.MAX_REQUEST_BYTES:,} bytes.")


def _unreadable(actor: Actor, body: bytes, cause: tasks.Failure) -> Report:
    if not (found := _IN_RAW_BODY.search(body)):
        raise Problem(400, cause["code"], cause["message"])
    return Report(actor, found[1].decode(), UUID(found[2].decode()), "FAILED_WITH_TERMINAL_ERROR", cause=cause)


def _read(actor: Actor, said: Any) -> Report:
    if not isinstance(said, dict) or not isinstance(said.get("taskId"), str):
        raise invalid("taskId", "A report is an object that names its attempt.")
    if (status := said.get("status")) not in STATUSES:
        raise invalid("status", f"It must be one of {', '.join(STATUSES)}.")
    after = said.get("callbackAfterSeconds") or 0
    if not isinstance(after, int | float) or not 0 <= after <= WEEK:
        raise invalid("callbackAfterSeconds", f"It must be from 0 to {WEEK}.")
    ours = re.fullmatch(_DELIVERY, said["taskId"])
    about = (actor, said["taskId"], UUID(ours[1]) if ours else None)
    if status.startswith("FAILED"):
        code = said.get("errorCode") if said.get("errorCode") in UNFIT_CODES else "worker_error"
        reason = storable(str(said.get("reasonForIncompletion") or "The worker gave no reason."))
        return Report(*about, status, cause=tasks.failure(str(code), reason), log=_log(said.get("logs")))
    if cause := _fault_in(said.get("outputData")):
        return Report(*about, "FAILED_WITH_TERMINAL_ERROR", cause=cause)
    return Report(*about, status, storable(said.get("outputData")), None, None if said.get("extendLease") else after)


def _fault_in(output: Any) -> tasks.Failure | None:
    level = [output]
    for _ in range(settings.MAX_JSON_DEPTH + 1):
        if any(isinstance(each, float) and each - each != 0 for each in level):
            return tasks.failure("result_not_json", "The result is not JSON: it holds NaN or an infinity.")
        holders = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if not (level := [inner for each in holders for inner in each]):
            return _too_large() if len(msgspec.json.encode(storable(output))) > settings.MAX_REQUEST_BYTES else None
    return tasks.failure("result_not_json", f"The result is nested deeper than {settings.MAX_JSON_DEPTH} levels.")


def _log(entries: Any) -> str:
    lines = [str(each.get("log")) for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []
    return storable("\n".join(lines)[-LOG_KEPT:])


def report_many(batch: Batch, reports: list[Report]) -> list[Receipt]:
    wanted = {report.task_id for report in reports if report.task_id}
    held = {task.id: task for task in locks.lock_free_tasks(batch, "id = ANY($1::uuid[])", sql.array(list(wanted)))}
    missed = list(wanted - held.keys())
    busy = {row[0] for row in sql.fetch(_EXISTING, sql.array(missed))} if missed else set()
    receipts = []
    for report in reports:
        task = held.get(report.task_id) if report.task_id else None
        if task and _may_report(report.actor, task):
            receipts.append(_apply(batch, task, report))
        else:
            receipts.append(Receipt("locked" if report.task_id in busy else "unknown"))
    if any(report.status == "COMPLETED" for report in reports):
        crash_point("tools.before_result")
    return receipts


def _may_report(actor: Actor, task: Task) -> bool:
    try:
        require_worker(actor, task.name)
    except Problem:
        return False
    return actor.organization_id == task.organization_id


def _apply(batch: Batch, task: Task, report: Report) -> Receipt:
    if report.delivery != tasks.delivery_id(task):
        return Receipt("stale")
    queue = Queue(task.organization_id, task.name, task.domain)
    pollers.saw(queue, task.worker)
    if report.cause:
        task.attempts[-1]["log"] = report.log
        tasks.fail_attempt(batch, task, report.cause, terminal=report.status != "FAILED")
    elif report.status == "COMPLETED":
        tasks.finish(batch, task, Status.COMPLETED, output=report.output)
    elif report.call_back_after is None:
        tasks.extend_lease(batch, task)
        return Receipt("accepted")
    else:
        task.output = report.output
        tasks.call_back(batch, task, report.call_back_after)
    return Receipt("accepted", Poll(queue, task.worker, 1))
