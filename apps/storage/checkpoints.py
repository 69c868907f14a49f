"""Takes checkpoints, and owns their `status`.

The thread's sandbox is stopped first, and then a keeper that does nothing else packs the files. That keeper is
a generation like any other, so no run can start under it, and recovery covers it.
"""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.artifacts import blobs
from apps.artifacts.models import Blob
from apps.core import sql
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.duties import duty
from apps.core.problems import Problem
from apps.events import log
from apps.events.models import Thread
from apps.runs import state
from apps.runs.models import OPEN, Run
from apps.sandboxes import lifecycle
from apps.sandboxes.models import STANDING, Sandbox, State, Workspace
from apps.sandboxes.providers import provider
from apps.storage.models import Checkpoint, Part, Progress

SAVERS = 2  # On one machine at a time. Each keeps a core busy.
SWEPT_WITHIN = timedelta(minutes=10)
LOST = "The workspace is no longer on its disk, so there was nothing to save."


def latest(thread_id: UUID) -> Checkpoint | None:
    return Checkpoint.objects.filter(thread_id=thread_id, status=Progress.SAVED).order_by("id").last()


def pending() -> QuerySet[Checkpoint]:
    return Checkpoint.objects.filter(status=Progress.PENDING)


def standing(thread_id: UUID) -> Sandbox | None:
    return Sandbox.objects.filter(thread_id=thread_id, state__in=STANDING).first()


def lock_idle_thread(batch: Batch, thread_id: UUID) -> Thread:
    thread = log.lock_thread(batch, thread_id)
    if state.next_in_line(batch, thread):
        raise Problem(409, "thread_busy", "The thread has a run that has not ended. Wait for it, or cancel it.")
    return thread


def checkpoint_thread(actor: Actor, thread: Thread, *, pause: bool = False) -> Checkpoint:
    with open_batch() as batch:
        checkpoint = request(batch, lock_idle_thread(batch, thread.id), pause=pause)
        audit(actor, "thread.paused" if pause else "thread.checkpointed", thread.id)
        return checkpoint


def request(batch: Batch, thread: Thread, *, pause: bool) -> Checkpoint:
    """For a locked thread with no open run. Asking again, with no run in between, gives the same checkpoint."""
    saved, workspace = latest(thread.id), lifecycle.live_workspace(thread.id)
    if saved and (saved.as_of == thread.active_at or not workspace):
        if pause and workspace:
            _put_away(batch, saved)
        return saved
    if not workspace:
        raise Problem(409, "no_workspace", "The thread has no workspace to save.")
    owned = {"thread_id": thread.id, "organization_id": thread.organization_id}
    checkpoint = pending().filter(**owned).first() or Checkpoint(**owned)
    checkpoint.pause |= pause
    checkpoint.save()
    batch.wake("duty:checkpoints")
    return checkpoint


def _actionable() -> QuerySet[Checkpoint]:
    """Those of this machine's idle threads, those that are being packed, and those with no workspace left."""
    workspace = Workspace.objects.filter(thread_id=OuterRef("thread_id"), abandoned=False)
    idle = ~Exists(Run.objects.filter(thread_id=OuterRef("thread_id"), status__in=OPEN))
    ours = Exists(workspace.filter(machine=provider().machine))
    return pending().filter(ours & idle | ~Q(saver_id=None) | ~Exists(workspace))


@duty("checkpoints", every=2, pending=sql.any_of(pending))
def advance_all() -> None:
    # Those that somebody waits for are likely to be the newest, and retention's the oldest.
    for seen in _actionable().order_by("saver_id", "-id")[: 10 * SAVERS]:
        with open_batch() as batch:
            threads = log.lock_threads(batch, [seen.thread_id])
            if threads and (checkpoint := pending().filter(id=seen.id).first()):
                _advance(batch, threads[seen.thread_id], checkpoint)


def _advance(batch: Batch, thread: Thread, checkpoint: Checkpoint) -> None:
    sandbox, workspace = standing(thread.id), lifecycle.live_workspace(thread.id)
    if checkpoint.saver_id:
        if not sandbox or sandbox.id != checkpoint.saver_id:
            fail(batch, checkpoint, "The keeper that was saving the workspace died. The workspace is as it was.")
    elif not workspace:
        fail(batch, checkpoint, LOST)
    elif state.next_in_line(batch, thread) or workspace.machine != provider().machine:
        return
    elif sandbox:
        lifecycle.stop(batch, sandbox, "a checkpoint was asked for")
        if batch.now - checkpoint.created_at < lifecycle.LINK_LEASE:
            batch.wake("duty:checkpoints")
    elif Sandbox.objects.filter(machine=workspace.machine, state__in=STANDING, state=State.SAVING).count() < SAVERS:
        start = lifecycle.create_saver(batch, workspace)
        checkpoint.saver_id, checkpoint.as_of = start.sandbox.id, thread.active_at
        checkpoint.save()
        batch.after_commit(lambda: lifecycle.launch(start))


def complete(batch: Batch, checkpoint: Checkpoint) -> None:
    """Its parts are all stored, so it takes the place of the thread's earlier one."""
    checkpoint.size = checkpoint.parts.aggregate(size=Sum("blob__size"))["size"]
    _settle(batch, checkpoint, Progress.SAVED)
    drop(Checkpoint.objects.filter(thread_id=checkpoint.thread_id).exclude(id=checkpoint.id))
    thread = log.lock_thread(batch, checkpoint.thread_id)
    if checkpoint.pause and checkpoint.as_of == thread.active_at:
        _put_away(batch, checkpoint)
    crash_point("checkpoint.before_commit")


def fail(batch: Batch, checkpoint: Checkpoint, failure: str) -> None:
    drop(Checkpoint.objects.filter(thread_id=checkpoint.thread_id, status=Progress.FAILED))
    release(checkpoint.parts.values("blob"))
    checkpoint.parts.all().delete()
    checkpoint.failure, checkpoint.size = failure, 0
    _settle(batch, checkpoint, Progress.FAILED)


def drop(checkpoints: QuerySet[Checkpoint]) -> None:
    # Locked first, so that a fork that is being accepted copies all of the parts or none.
    doomed = list(checkpoints.select_for_update().values_list("id", flat=True))
    release(Part.objects.filter(checkpoint_id__in=doomed).values("blob"))
    Checkpoint.objects.filter(id__in=doomed).delete()


def release(blob_ids: QuerySet[Any, Any]) -> None:
    """Have these blobs swept in minutes, if nothing holds them by then, and not a day after they were stored."""
    soon = timezone.now() - blobs.GRACE + SWEPT_WITHIN
    Blob.objects.filter(id__in=blob_ids, stored_at__gt=soon).update(stored_at=soon)


def _settle(batch: Batch, checkpoint: Checkpoint, status: Progress) -> None:
    checkpoint.status, checkpoint.saved_at = status, batch.now if status == Progress.SAVED else None
    checkpoint.save()
    batch.wake(f"checkpoint:{checkpoint.id}")
    batch.wake("duty:checkpoints")


def _put_away(batch: Batch, saved: Checkpoint) -> None:
    """Remove a workspace whose checkpoint is current. The thread's next run can then start on any machine."""
    if sandbox := standing(saved.thread_id):
        lifecycle.end(batch, sandbox, "its thread was paused")
    lifecycle.discard(batch, Workspace.objects.filter(thread_id=saved.thread_id, abandoned=False))
    Checkpoint.objects.filter(id=saved.id).update(pause=True)
    saved.pause = True
