"""Hands tasks to polling workers, within each tool's limits."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings

from apps.core import sql
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.tools import locks, tasks
from apps.tools.definitions import find_tool
from apps.tools.models import Task, Throttle, Tool

MAX_COUNT = 100
LOCKED_SECONDS = 0.01
FULL_SECONDS = 0.5  # A task that ends wakes its own domain at once. This is for the others.
IDLE_SECONDS = 5
MAX_HEARTBEAT_SECONDS = 2  # Heartbeats are also how a worker learns of a cancellation.

_QUEUED = "organization_id = $1 AND name = $2 AND domain = $3 AND status = 'queued' AND pinned_to = ANY($4::text[])"
_NEXT = f"SELECT ready_at FROM tools_task WHERE {_QUEUED} AND ready_at IS NOT NULL ORDER BY ready_at LIMIT 1"
_RUNNING = "organization_id = $1 AND name = $2 AND status = 'running'"
_GIVEN = f"{_RUNNING} AND worker = $3 AND attempts -> -1 ->> 'poll' = $4"
_LOCK_TOOL = "SELECT 1 FROM tools_tool WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED"


class Queue(NamedTuple):
    organization_id: UUID
    name: str
    domain: str


@dataclass(frozen=True, slots=True)
class Poll:
    queue: Queue
    worker: str
    count: int
    id: str = ""
    #: The worker sent this poll before and got no answer, so it may already have been given tasks.
    again: bool = False


@dataclass(slots=True)
class Claim:
    #: As Conductor's protocol has them.
    tasks: list[dict[str, Any]] = field(default_factory=list)
    #: If there were none, how soon to look again without being woken.
    pause: float = IDLE_SECONDS


def claim_many(batch: Batch, polls: list[Poll]) -> list[Claim]:
    """Polls of one queue share its queries, so waking a crowd of workers costs no more than waking one."""
    claims = [Claim(_given_before(batch, poll) if poll.again else []) for poll in polls]
    crowds = defaultdict(list)
    for poll, claim in zip(polls, claims, strict=True):
        if not claim.tasks:
            crowds[poll.queue].append((poll, claim))
    for queue, crowd in crowds.items():
        if tool := find_tool(batch, queue.organization_id, queue.name):
            pause = _serve(batch, tool, queue, crowd)
            for _, claim in crowd:
                claim.pause = pause
    if any(claim.tasks for claim in claims):
        batch.after_commit(lambda: crash_point("tools.after_claim"))
    return claims


def _serve(batch: Batch, tool: Tool, queue: Queue, crowd: list[tuple[Poll, Claim]]) -> float:
    workers = ["", *{poll.worker for poll, _ in crowd}]
    room, pause = _room(batch, tool, min(MAX_COUNT, sum(poll.count for poll, _ in crowd)))
    if room <= 0:
        return pause
    where, given = f"{_QUEUED} AND ready_at <= $5", 0
    for task in locks.lock_free_tasks(
        batch, where, *queue, workers, batch.now, room, then="ORDER BY ready_at LIMIT $6"
    ):
        able = [(p, c) for p, c in crowd if len(c.tasks) < p.count and task.pinned_to in ("", p.worker)]
        if able:
            poll, claim = min(able, key=lambda each: len(each[1].tasks))
            tasks.hand_out(batch, task, poll.worker, poll.id)
            claim.tasks.append(_as_sent(task, tool))
            given += 1
    if given and tool.rate_limit:
        starts = _recent_starts(batch, tool) + [batch.now.timestamp()] * given
        Throttle.objects.update_or_create(tool_id=tool.id, defaults={"starts": starts})
    if all(claim.tasks for _, claim in crowd):
        return 0
    batch.flush()
    for (ready_at,) in sql.fetch(_NEXT, *queue, workers):
        return min(max((ready_at - batch.now).total_seconds(), LOCKED_SECONDS), IDLE_SECONDS)
    return IDLE_SECONDS


def _room(batch: Batch, tool: Tool, room: int) -> tuple[int, float]:
    """How many attempts may start, and if none, when to ask again. The tool's lock makes it hold across replicas."""
    if (tool.concurrency_limit or tool.rate_limit) and not sql.fetch(_LOCK_TOOL, tool.id):
        return 0, LOCKED_SECONDS
    if tool.rate_limit:
        starts = _recent_starts(batch, tool)
        if (room := min(room, tool.rate_limit - len(starts))) <= 0:
            return 0, min(min(starts) + tool.rate_period_seconds - batch.now.timestamp(), IDLE_SECONDS)
    if tool.concurrency_limit:
        batch.flush()
        [(running,)] = sql.fetch(f"SELECT count(*) FROM tools_task WHERE {_RUNNING}", tool.organization_id, tool.name)
        room = min(room, tool.concurrency_limit - running)
    return room, FULL_SECONDS


def _recent_starts(batch: Batch, tool: Tool) -> list[float]:
    starts = Throttle.objects.filter(tool_id=tool.id).values_list("starts", flat=True).first() or []
    return [start for start in starts if start > batch.now.timestamp() - tool.rate_period_seconds]


def _given_before(batch: Batch, poll: Poll) -> list[dict[str, Any]]:
    asked = (poll.queue.organization_id, poll.queue.name, poll.worker, poll.id)
    for task in locks.lock_free_tasks(batch, _GIVEN, *asked):
        tasks.extend_lease(batch, task)
    # Those that are locked too: just after a restart, a run's thread is busy with what its keeper sends.
    given = sql.fetch_models(Task, f"SELECT {sql.columns(Task)} FROM tools_task WHERE {_GIVEN}", *asked)
    return [_as_sent(task, tasks.tool_of(batch, task)) for task in given]


def _as_sent(task: Task, tool: Tool) -> dict[str, Any]:
    return {
        "taskId": tasks.delivery_id(task),
        "correlationId": task.id,
        "workflowInstanceId": task.run_id or task.id,
        **dict.fromkeys(("taskType", "taskDefName", "referenceTaskName"), task.name),
        "status": "IN_PROGRESS",
        "domain": task.domain or None,
        "workerId": task.worker,
        "inputData": task.input,
        "outputData": task.output or {},
        "retryCount": len(task.attempts) - 1,
        "pollCount": task.attempts[-1]["deliveries"],
        "responseTimeoutSeconds": max(1, int(tool.response_timeout_seconds)),
        # The rest is ours. Conductor's clients ignore it.
        "runId": task.run_id,
        "heartbeatSeconds": min(tool.response_timeout_seconds / 3, MAX_HEARTBEAT_SECONDS),
        "maxOutputBytes": settings.MAX_REQUEST_BYTES,
    }
