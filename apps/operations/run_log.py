"""A log line for each run that is accepted or ends. It has no prompt or message, which may hold anything."""

import logging
from typing import Any

from apps.accounts.actors import Actor
from apps.commands.accept import run_accepted
from apps.core.batch import Batch
from apps.runs.finalize import run_finished
from apps.runs.models import Run

#: Failures of the platform, as opposed to those of the work.
OURS = ("sandbox_lost", "sandbox_unavailable", "recovery_deadline")
log = logging.getLogger("useagent.runs")


def _after_commit(batch: Batch, level: int, message: str, run: Run, **more: Any) -> None:
    if log.isEnabledFor(level):
        ids = {"organization_id": run.organization_id, "thread_id": run.thread_id, "run_id": run.id}
        batch.after_commit(lambda: log.log(level, message, extra=ids | more))


@run_accepted
def accepted(batch: Batch, actor: Actor, run: Run) -> None:
    _after_commit(batch, logging.INFO, "Run accepted", run)


@run_finished
def finished(batch: Batch, run: Run) -> None:
    code = run.failure and run.failure["code"]
    seconds = round((batch.now - run.created_at).total_seconds(), 3)
    level = logging.WARNING if code in OURS else logging.INFO
    _after_commit(
        batch, level, "Run ended", run, sandbox_id=run.sandbox_id, status=run.status, code=code, seconds=seconds
    )
