"""Fills an empty database from a backup, and makes sure that nothing in it is done a second time.

The backup is older than the world: what it shows as running or owed may have finished since.
"""

import shutil
import tempfile
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.db import connection

from apps.artifacts import blobs
from apps.core.batch import Batch, open_batch
from apps.core.ids import new_id
from apps.core.models import Installation, OutboxRow, Process
from apps.events.models import Thread
from apps.runs import state
from apps.runs.finalize import fail
from apps.runs.models import OPEN, Run, Status
from apps.sandboxes.models import STANDING, Replica, Sandbox, State, Workspace
from apps.schedules import fire
from apps.storage import archive, checkpoints, deletion
from apps.storage.backup import postgres_tool
from apps.storage.checks import RESTORING
from apps.tools import locks, tasks
from apps.tools.models import Task

ROWS_PER_COMMIT = 500
#: Outbox rows that only tidy the database.
HARMLESS = ("canonicalize", deletion.PURGE, "schedules.run_ended", "cancel_children")
HELD = "Held after a restore, since it may have been done after the backup was taken. Retry it if it was not."
UNSETTLED = "The server was restored from a backup, in which this had not ended. It may have ended since."


def load(path: Path) -> None:
    connection.cursor().execute(f"CREATE TABLE {RESTORING} ()")
    for name, content in archive.members(path):
        with tempfile.TemporaryFile(dir=settings.HOME) as copy:
            shutil.copyfileobj(content, copy)
            copy.seek(0)
            if name == archive.DATABASE:
                copy.flush()
                postgres_tool("pg_restore", "--single-transaction", "--no-comments", stdin=copy)
            elif archive.BLOB.fullmatch(name) and not blobs.storage().exists(name):
                blobs.storage().save(name, File(copy))


def make_safe() -> dict[str, int]:
    """Returns how many things of each kind were stopped. No server can boot until this has finished."""
    Sandbox.objects.filter(state__in=STANDING).update(state=State.ENDED, reason="restored", link_id=None)
    # They may still be in use by the installation that was backed up, so they are neither used nor removed.
    Sandbox.objects.filter(cleared=False).update(cleared=True)
    Workspace.objects.filter(abandoned=False).update(abandoned=True)
    Thread.objects.exclude(sandbox_id=None).update(sandbox_id=None)
    counts = {"tasks failed": _fail_tasks(), "runs failed": _fail_runs()}
    with open_batch() as batch:
        for checkpoint in checkpoints.pending():
            checkpoints.fail(batch, checkpoint, UNSETTLED)
        counts["schedules paused"] = _pause_schedules(batch)
        batch.flush()
        owed = OutboxRow.objects.filter(dead=False).exclude(kind__in=HARMLESS)
        counts["outbox rows held"] = owed.update(dead=True, last_error=HELD)
        Installation.objects.update(epoch=new_id())
        Process.objects.all().delete()
        Replica.objects.all().delete()
        connection.cursor().execute(f"DROP TABLE {RESTORING}")
    return counts


def _pause_schedules(batch: Batch) -> int:
    """Left alone, they would catch up on times that they have already run."""
    running = []
    for line in fire.open_lines(batch, fire.lockable()):
        if line.schedule.enabled:
            line.schedule.pause_reason = "The server was restored from a backup. Enable it when you have checked it."
            running.append(line)
        fire.pause(batch, line)
    return len(running)


def _fail_tasks() -> int:
    """Before their runs, whose end would only cancel them."""
    count = 0
    while unsettled := list(Task.objects.filter(finished_at=None)[:ROWS_PER_COMMIT]):
        with open_batch() as batch:
            for task in locks.hold(batch, unsettled):
                tasks.finish(batch, task, Status.FAILED, cause=tasks.failure("restored", UNSETTLED))
        count += len(unsettled)
    return count


def _fail_runs() -> int:
    count = 0
    while unsettled := list(Run.objects.filter(status__in=OPEN).order_by("-id")[:ROWS_PER_COMMIT]):
        with open_batch() as batch:
            runs = state.lock_runs(batch, unsettled)
            count += sum(fail(batch, run, "restored", UNSETTLED) for run in runs)
    return count
