"""Every way for a run to end goes through `finalize`."""

from collections.abc import Callable

from apps.core import kinds, outbox
from apps.core.batch import Batch
from apps.core.hooks import Hook
from apps.core.text import clip
from apps.runs import state
from apps.runs.models import Run, Status

#: Called in the transaction that ends a run, with its thread locked. It is on the hot path: query only if the
#: run's settings or translator state say that there is something to do.
run_finished: Hook[Callable[[Batch, Run], None]] = Hook()


def finalize(
    batch: Batch, run: Run, status: str, *, failure: dict[str, str] | None = None, result: str | None = None
) -> bool:
    """Set a locked run's outcome, unless it has one. From here on it takes no more frames."""
    if run.ended:
        return False
    run.status, run.failure, run.result = str(status), failure, result
    run.waiting_on, run.finished_at = None, batch.now
    state.changed(batch, run)
    state.emit(batch, run, kinds.RUN_FINISHED, {"status": run.status, "failure": failure})
    state.thread_of(batch, run).active_at = batch.now
    canonicalize_later(batch, run)
    batch.wake(f"run:{run.id}")
    for react in run_finished:
        react(batch, run)
    return True


def fail(batch: Batch, run: Run, code: str, message: str) -> bool:
    return finalize(batch, run, Status.FAILED, failure={"code": code, "message": clip(message, 2000)})


def canonicalize_later(batch: Batch, run: Run) -> None:
    outbox.enqueue(batch, "canonicalize", {"run_id": str(run.id)}, organization_id=run.organization_id)
