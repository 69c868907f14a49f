"""When to retry a task, and when each of its clocks runs out. Nothing here reads or writes."""

import random
from datetime import datetime, timedelta

from django.conf import settings

from apps.runs.models import Status
from apps.tools.models import RetryPolicy, Task, Tool

#: conductor-python sends a heartbeat after 80% of the lease, on a timer that ticks once a second.
LEASE_SLACK_SECONDS = 1


def later(moment: datetime, seconds: float) -> datetime:
    return moment + timedelta(seconds=seconds)


def retry_delay(tool: Tool, retries_so_far: int) -> float:
    factors = {RetryPolicy.LINEAR_BACKOFF: retries_so_far + 1, RetryPolicy.EXPONENTIAL_BACKOFF: 2**retries_so_far}
    delay = tool.retry_delay_seconds * factors.get(RetryPolicy(tool.retry_policy), 1)
    return min(delay, tool.max_retry_delay_seconds) + random.uniform(0, tool.retry_jitter_seconds)


def attempt_ends(task: Task, tool: Tool) -> datetime | None:
    attempt = task.open_attempt
    return later(datetime.fromisoformat(attempt["started_at"]), tool.timeout_seconds) if attempt else None


def lease_ends(heard_at: datetime, tool: Tool) -> datetime:
    return later(heard_at, tool.response_timeout_seconds + LEASE_SLACK_SECONDS)


def first_look(task: Task, tool: Tool) -> datetime | None:
    """The earliest that anything could be wrong with the task. The monitor then decides."""
    if task.ended or not (task.ready_at and task.deadline):
        return None
    times = [task.deadline, attempt_ends(task, tool) or task.deadline]
    if task.status == Status.RUNNING and task.heard_at:
        times.append(lease_ends(task.heard_at, tool))
    else:
        times.append(later(task.ready_at, tool.poll_timeout_seconds))
        if settings.STALL_SECONDS:
            # A pinned task's worker may have been gone for a long time already.
            times.append(later(task.ready_at, 0 if task.pinned_to else settings.STALL_SECONDS))
    return min(times)
