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
_ORGANIZATION = f"SELECT {sql.columns(Organization)} FROM accounts_organization WHERE id = $1"


def organization(batch: Batch, organization_id: UUID) -> Organization:
    return batch.memo(organization_id, lambda: sql.fetch_models(Organization, _ORGANIZATION, organization_id)[0])


def dispatch(batch: Batch, thread: Thread) -> None:
    """Start the locked thread's next run in its sandbox, or put it in line for one."""
    run = state.next_in_line(batch, thread)
    if not run:
        return
    if run.status == Status.QUEUED:
        paused = organization(batch, thread.organization_id).paused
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
    dispatch(batch, thread)
    if run.sandbox_id and thread.status != Status.RUNNING:
        batch.wake(FREED)


def set_paused(actor: Actor, paused: bool) -> None:
    with open_batch() as batch:
        Organization.objects.filter(id=actor.organization_id).update(paused=paused)
        audit(actor, "dispatch.paused" if paused else "dispatch.resumed", actor.organization_id)
        batch.wake("capacity")
