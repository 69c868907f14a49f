"""Finishes an ended run's record: closes its open tool calls, stores its transcript, and seals it."""

from collections.abc import Callable

from apps.core import kinds, outbox
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.hooks import Hook
from apps.core.models import OutboxRow
from apps.engines.translate import finish
from apps.runs import state, transcripts
from apps.runs.models import Run

#: Called once for each run, many at a time, in the transaction that seals them. That is off the hot path, so
#: unlike `run_finished` it may make a query for the batch.
runs_sealed: Hook[Callable[[Batch, list[Run]], None]] = Hook()


@outbox.local("canonicalize")
def canonicalize(batch: Batch, rows: list[OutboxRow]) -> None:
    """For a run that is already sealed, this rebuilds only the transcript."""
    seen = list(Run.objects.filter(id__in=[row.payload["run_id"] for row in rows]).defer("prompt", "result"))
    folded = transcripts.load(seen) | {run.id: transcripts.blank(run) for run in seen if run.sealed_at}
    # The long part comes before the lock, so that the thread's next run is not held up by it.
    transcripts.catch_up(folded, seen, {})
    crash_point("canonicalize.after_fold")
    watermarks = {run.id: run.watermark for run in seen}
    runs = state.lock_runs(batch, seen)
    unsealed = [run for run in runs if not run.sealed_at]
    for run in runs:
        if run.watermark != watermarks[run.id]:
            raise outbox.Later(0, "The watermark moved.")
        if not run.sealed_at:
            _seal(batch, run)
    for react in runs_sealed:
        react(batch, unsealed)
    batch.flush()
    transcripts.catch_up(folded, runs, {})
    transcripts.store({run.id: folded[run.id] for run in runs})
    crash_point("canonicalize.before_commit")
    batch.after_commit(lambda: crash_point("canonicalize.after_commit"))


def _seal(batch: Batch, run: Run) -> None:
    for kind, data in finish(run.translator, run.status):
        state.emit(batch, run, kind, data)
    never_started = run.sandbox_id is None
    state.emit(batch, run, kinds.RUN_SEALED, {"complete": never_started or run.seal_frame == run.watermark})
    run.sealed_at = batch.now
