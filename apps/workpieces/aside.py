"""Gateway tools whose work can take seconds. Done under the thread's lock, they would hold up its events and Stop.

The outbox does the work, and takes the lock only to answer. The work and the answer still commit together.
"""

from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError, transaction

from apps.core import outbox
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.models import OutboxRow
from apps.core.problems import Problem, as_problem
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes import gateway
from apps.sandboxes.grants import restricted
from apps.sandboxes.models import GatewayCall

#: Gets the run, not locked. It returns the quick last step, which gets it locked and gives the result.
Work = Callable[[Run, GatewayCall], Callable[[Batch, Run], Any]]
#: A file that kills the process would kill it every time.
MAX_ATTEMPTS = 3
_works: dict[str, Work] = {}


def slow_tool(name: str, *described: Any) -> Callable[[Work], Work]:
    """It takes the arguments of `gateway.tool`."""

    def register(work: Work) -> Work:
        _works[name] = work
        gateway.tool(name, *described)(_ask)
        return work

    return register


def _ask(batch: Batch, run: Run, call: GatewayCall) -> Any:
    payload = {"call_id": str(call.id)}
    outbox.enqueue(batch, "workpieces.work", payload, organization_id=run.organization_id, lane=str(run.thread_id))
    return gateway.LATER


@outbox.remote("workpieces.work", threads=4)
def _perform(row: OutboxRow) -> None:
    waiting = GatewayCall.objects.filter(id=row.payload["call_id"], answer__isnull=True)
    if not (call := waiting.first()) or not (run := Run.objects.filter(id=call.run_id).first()):
        return
    try:
        if row.attempts > MAX_ATTEMPTS:
            raise Problem(500, "internal_error", "The server stopped each time that it tried this.")
        with transaction.atomic(), restricted():
            last_step = _works[call.name](run, call)
            with open_batch() as batch:
                run = state.lock_run(batch, run)
                if not waiting.exists():
                    raise Problem(409, "run_ended", "The run has ended.")
                gateway.answer(batch, run, call.id, result=last_step(batch, run))
            crash_point("workpiece.before_commit")
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        with open_batch() as batch:
            for locked in state.lock_runs(batch, [run]):
                gateway.answer(batch, locked, call.id, error=as_problem(error))
