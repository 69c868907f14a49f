"""Cancelling. A queued run ends at once. For a dispatched one this records a request that its keeper obeys."""

from django.db.models import QuerySet

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.core.batch import Batch, open_batch
from apps.events.models import Thread
from apps.runs import state
from apps.runs.finalize import finalize
from apps.runs.models import OPEN, Run, Status

RUNS_PER_COMMIT = 500


def cancel(batch: Batch, run: Run) -> None:
    """The run must be locked."""
    if run.status == Status.QUEUED:
        run.cancel_requested_at = batch.now
        finalize(batch, run, Status.CANCELLED)
    elif not run.ended and not run.cancel_requested_at:
        run.cancel_requested_at = batch.now
        state.changed(batch, run)
        batch.wake(f"sandbox:{run.sandbox_id}")


def cancel_run(actor: Actor, run: Run) -> tuple[Run, bool]:
    """The run as it is afterwards, and whether there was anything left to cancel."""
    with open_batch() as batch:
        run = state.lock_run(batch, run)
        was_open = not run.ended
        if was_open and not run.cancel_requested_at:
            audit(actor, "run.cancelled", run.id)
        cancel(batch, run)
    return run, was_open


def cancel_runs(actor: Actor, runs: QuerySet[Run]) -> int:
    """Newest first, so that ending one run never starts another that is about to be cancelled."""
    chosen = list(runs.filter(status__in=OPEN).order_by("-id").only("id", "thread_id"))
    for start in range(0, len(chosen), RUNS_PER_COMMIT):
        with open_batch() as batch:
            for run in state.lock_runs(batch, chosen[start : start + RUNS_PER_COMMIT]):
                cancel(batch, run)
    audit(actor, "runs.cancelled", f"{len(chosen)} runs")
    return len(chosen)


def cancel_thread(batch: Batch, thread: Thread) -> None:
    """Cancel every open run of a locked thread."""
    batch.flush()
    newest_first = thread.runs.filter(status__in=OPEN).order_by("-position").only("id", "thread_id")
    for run in state.lock_runs(batch, newest_first):
        cancel(batch, run)
