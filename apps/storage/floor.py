"""Says by name which runs wait for disk space. It is `capacity` that starts none below the floor."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.core import sql
from apps.core.batch import open_batch
from apps.core.duties import duty
from apps.runs import state
from apps.runs.models import Run, WaitingOn
from apps.sandboxes import replicas
from apps.sandboxes.models import Workspace

RUNS_PER_PASS = 500


def _no_room() -> Q:
    """Whether every machine that could take a run is below the floor."""
    spaces = list(replicas.present().values_list("machine", "has_space"))
    full = {machine for machine, _ in spaces} - {machine for machine, has_space in spaces if has_space}
    housed = Workspace.objects.filter(thread_id=OuterRef("thread_id"), abandoned=False)
    if all(machine in full for machine, _ in spaces):
        return Q(id__isnull=False)
    return Q(Exists(housed.filter(machine__in=full)))


def _to_hold() -> QuerySet[Run]:
    return Run.objects.filter(_no_room(), waiting_on=WaitingOn.CAPACITY)


def _to_release() -> QuerySet[Run]:
    return Run.objects.filter(~_no_room(), waiting_on=WaitingOn.DISK)


_any_full = sql.any_of(lambda: replicas.present().filter(has_space=False))
_any_held = sql.any_of(lambda: Run.objects.filter(waiting_on=WaitingOn.DISK))


@duty("floor", every=3, pending=lambda: _any_full() or _any_held())
def name_the_wait() -> None:
    changes = ((_to_hold(), WaitingOn.CAPACITY, WaitingOn.DISK), (_to_release(), WaitingOn.DISK, WaitingOn.CAPACITY))
    for runs, old, new in changes:
        with open_batch() as batch:
            for run in state.lock_runs(batch, runs.only("id", "thread_id")[:RUNS_PER_PASS]):
                if run.waiting_on == old:
                    state.wait_on(batch, run, new.value)
                    batch.wake("capacity")
                    batch.wake("duty:floor")
