"""Serial dispatch: a thread's runs start one at a time, in the order in which they were accepted."""

from uuid import UUID

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.models import Organization
from apps.core import sql
from apps.core.batch import Batch, open_batch
from apps.events.models import Thread
from apps.runs import state
from apps.runs.finalize import run_finished
from apps.runs.models import Run, Status, WaitingOn

#: Wake-ups for whoever gives out sandboxes: a run wants one, and one has fallen idle.
WANTED, FREED = "capacity:wanted", "capacity:freed"
_PAUSED = "SELECT paused FROM accounts_organization WHERE id = $1"


def note_pause(batch: Batch, organization_id: UUID, paused: bool) -> None:
    """For a caller that has just read whether dispatch is paused. It saves reading that again."""
    batch.memo(("paused", organization_id), lambda: paused)


def _is_paused(batch: Batch, organization_id: UUID) -> bool:
    return batch.memo(("paused", organization_id), lambda: sql.fetch(_PAUSED, organization_id)[0][0])


def dispatch(batch: Batch, thread: Thread) -> None:
    """Start the locked thread's next run in its sandbox, or put it in line for one."""
    run = state.next_in_line(batch, thread)
    if not run:
        return
    if run.status == Status.QUEUED:
        paused = _is_paused(batch, thread.organization_id)
        if thread.sandbox_id and not paused:
            state.start(batch, run, thread.sandbox_id)
        elif run.waiting_on != WaitingOn.CAPACITY:
            state.wait_on(batch, run, WaitingOn.CAPACITY.value)
            if not paused:
                batch.wake(WANTED)
    thread.status = run.status
    batch.update(thread)


@run_finished
def start_the_next(batch: Batch, run: Run) -> None:
    thread = state.thread_of(batch, run)
    thread.status = run.status
    batch.update(thread)
    dispatch(batch, thread)
    if run.sandbox_id and thread.status != Status.RUNNING:
        batch.wake(FREED)


def set_paused(actor: Actor, paused: bool) -> None:
    with open_batch() as batch:
        Organization.objects.filter(id=actor.organization_id).update(paused=paused)
        audit(actor, "dispatch.paused" if paused else "dispatch.resumed", actor.organization_id)
        batch.wake("capacity")
