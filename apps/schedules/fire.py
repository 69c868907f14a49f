"""The life of a firing. Each due time waits in its schedule's line, and leaves it started, skipped or refused.

A schedule has at most one run at a time. The firing, the run and the schedule's next time commit together.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from apps.accounts.actors import member_actor
from apps.accounts.models import AuditEntry, Role
from apps.commands.accept import Accepted, Submission, accept_many, submission
from apps.commands.cancel import cancel
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.hooks import Hook
from apps.core.problems import Problem, as_problem
from apps.events import log
from apps.runs import state
from apps.runs.models import Run, Status
from apps.schedules.models import CatchUp, Firing, Outcome, Overlap, Schedule
from apps.schedules.timing import Timing

ON_TIME = timedelta(seconds=60)  # A time that is noticed later than this was missed.
#: Called in the transaction in which a schedule pauses itself. `pause_reason` says why.
paused_itself: Hook[Callable[[Batch, Schedule], None]] = Hook()


@dataclass
class Line:
    """A locked schedule, its run in flight, and the firings that wait for that run."""

    schedule: Schedule
    run: Run | None = None
    waiting: list[Firing] = field(default_factory=list)


def timing_of(schedule: Schedule) -> Timing:
    return Timing(schedule.cron, schedule.at, schedule.timezone)


def lockable(*, skip_locked: bool = False) -> QuerySet[Schedule]:
    rows = Schedule.objects.select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)
    return rows.prefetch_related("member__user").order_by("id")


def request_of(schedule: Schedule) -> dict[str, Any]:
    request = {**schedule.run, "metadata": {**schedule.run.get("metadata", {}), "schedule_id": str(schedule.id)}}
    if schedule.same_thread and schedule.thread_id:
        request.setdefault("thread_id", str(schedule.thread_id))
    return request


def owner_may_run(schedule: Schedule) -> bool:
    member = schedule.member
    return not member.removed_at and member.user.is_active and member_actor(member).has(Role.MEMBER)


def advance(batch: Batch, schedules: Iterable[Schedule]) -> None:
    """Do whatever these locked schedules are owed now."""
    lines = open_lines(batch, schedules)
    for line in lines:
        if line.schedule.next_at and line.schedule.next_at <= batch.now:
            _plan(batch, line, line.schedule.next_at)
    start(batch, lines)
    crash_point("schedule.before_commit")
    batch.after_commit(lambda: crash_point("schedule.after_commit"))


def open_lines(batch: Batch, schedules: Iterable[Schedule]) -> list[Line]:
    """Lock the threads that the schedules may touch, and count the runs that have ended."""
    lines = {schedule.id: Line(schedule) for schedule in schedules}
    busy = {line.schedule.open_run_id: line for line in lines.values() if line.schedule.open_run_id}
    wanted = [each for line in lines.values() for each in (line.schedule.thread_id, line.schedule.run.get("thread_id"))]
    threads = log.lock_threads(batch, [UUID(str(each)) for each in wanted if each])
    for firing in Firing.objects.filter(schedule_id__in=lines, outcome=Outcome.WAITING).order_by("id"):
        lines[firing.schedule_id].waiting.append(firing)
    started = {firing.run_id: firing for firing in Firing.objects.filter(run_id__in=busy)}
    for run in state.lock_runs(batch, Run.objects.filter(id__in=busy).only("id", "thread_id")):
        busy[run.id].run = run
    for line in lines.values():
        schedule = line.schedule
        if line.run and line.run.ended:
            _count(batch, line, line.run, started.get(line.run.id))
            line.run = None
        if not line.run:
            schedule.open_run_id = None
        if schedule.thread_id not in threads:  # It has been deleted, so the next run starts another.
            schedule.thread_id = None
        batch.update(schedule)
        if (schedule.next_at or line.waiting) and not owner_may_run(schedule):
            pause_itself(batch, line, f"{schedule.member}, whom it runs as, may no longer start runs.")
    return list(lines.values())


def _count(batch: Batch, line: Line, run: Run, firing: Firing | None) -> None:
    if firing:
        firing.run_status = run.status
        firing.reason, firing.detail = (run.failure["code"], run.failure["message"]) if run.failure else ("", "")
        batch.update(firing)
    if run.status == Status.COMPLETED:
        line.schedule.failures = 0
    elif run.failure:
        _failed(batch, line, run.failure["message"])


def _failed(batch: Batch, line: Line, why: str) -> None:
    line.schedule.failures += 1
    if line.schedule.enabled and line.schedule.failures >= settings.SCHEDULE_MAX_FAILURES:
        pause_itself(batch, line, f"It failed {line.schedule.failures} times in a row. The last time: {why}")


def pause(batch: Batch, line: Line) -> None:
    line.schedule.enabled, line.schedule.next_at = False, None
    batch.update(line.schedule)
    _skip_waiting(batch, line, "paused", "The schedule was paused.")


def pause_itself(batch: Batch, line: Line, reason: str) -> None:
    schedule = line.schedule
    schedule.pause_reason = reason
    pause(batch, line)
    entry = {"actor": "UseAgent", "action": "schedule.paused", "target": schedule.name, "detail": {"reason": reason}}
    batch.insert(AuditEntry(organization_id=schedule.organization_id, **entry))
    for react in paused_itself:
        react(batch, schedule)


def _plan(batch: Batch, line: Line, first: datetime) -> None:
    schedule, timing = line.schedule, timing_of(line.schedule)
    due, count, schedule.next_at = batch.memo((timing, first), lambda: _due(timing, first, batch.now))
    batch.update(schedule)
    if schedule.catch_up != CatchUp.ALL:
        wanted = schedule.catch_up == CatchUp.LATEST or batch.now - due[-1] <= ON_TIME
        due = due[-1:] if wanted else []
    if missed := count - len(due):
        gap = _record(batch, schedule, first, count=missed)
        _skip(batch, gap, "missed", f"The server was down, and catch_up is {schedule.catch_up}.")
    # Times that are caught up together run one after another: they do not overlap each other.
    busy = bool(line.run or line.waiting)
    for planned in due:
        offer(batch, line, _record(batch, schedule, planned), busy=busy)
        busy = busy and schedule.overlap == Overlap.SKIP


def _due(timing: Timing, first: datetime, now: datetime) -> tuple[list[datetime], int, datetime | None]:
    """The last few times up to now, how many there were in all, and the next."""
    last, count = deque([first], settings.SCHEDULE_MAX_WAITING), 1
    for planned in timing.after(first):
        if planned > now:
            return list(last), count, planned
        last.append(planned)
        count += 1
    return list(last), count, None


def _record(batch: Batch, schedule: Schedule, planned: datetime, *, count: int = 1) -> Firing:
    owned = {"organization_id": schedule.organization_id, "schedule": schedule}
    firing = Firing(key=planned.isoformat(), planned_at=planned, count=count, **owned)
    batch.insert(firing)
    return firing


def offer(batch: Batch, line: Line, firing: Firing, *, busy: bool) -> None:
    """Put a firing in line, or skip it, as `overlap` says."""
    if busy and line.schedule.overlap == Overlap.SKIP:
        return _skip(batch, firing, "overlap", "The run before it had not ended.")
    if busy and line.schedule.overlap == Overlap.INTERRUPT:
        _skip_waiting(batch, line, "replaced", "A later time took its place.")
        if line.run:
            cancel(batch, line.run)
    if len(line.waiting) >= settings.SCHEDULE_MAX_WAITING:
        return _skip(batch, firing, "too_many_waiting", f"{len(line.waiting)} earlier times were still waiting.")
    return line.waiting.append(firing)


def _skip(batch: Batch, firing: Firing, reason: str, detail: str) -> None:
    firing.outcome, firing.reason, firing.detail = Outcome.SKIPPED.value, reason, detail
    batch.update(firing)


def _skip_waiting(batch: Batch, line: Line, reason: str, detail: str) -> None:
    while line.waiting:
        _skip(batch, line.waiting.pop(), reason, detail)


def start(batch: Batch, lines: list[Line]) -> None:
    """Send the first firing of each free line through the door. After a refusal, the next has its turn."""
    while free := [line for line in lines if line.waiting and not line.run]:
        asked: list[tuple[Line, Firing, Submission]] = []
        for line in free:
            firing, schedule = line.waiting.pop(0), line.schedule
            try:
                actor, key = member_actor(schedule.member), f"{schedule.id}:{firing.key}"
                asked.append((line, firing, submission(actor, request_of(schedule), source="schedule", key=key)))
            except Exception as error:
                _answered(batch, line, firing, as_problem(error))
        for (line, firing, _), answer in zip(asked, accept_many(batch, [each[2] for each in asked]), strict=True):
            _answered(batch, line, firing, answer)


def _answered(batch: Batch, line: Line, firing: Firing, answer: Accepted | Problem) -> None:
    batch.update(firing)
    batch.update(line.schedule)  # Again, since the door may have flushed.
    if isinstance(answer, Problem):
        firing.outcome, firing.reason, firing.detail = Outcome.REFUSED.value, answer.code, answer.detail
        _failed(batch, line, answer.detail)
    else:
        line.run, firing.outcome = answer.run, Outcome.STARTED.value
        firing.run_id = line.schedule.open_run_id = answer.run.id
        firing.thread_id = line.schedule.thread_id = answer.run.thread_id
