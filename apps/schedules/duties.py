"""What moves schedules on: the clock, the end of a run, and a change in who may start runs."""

import logging
import time
from datetime import timedelta
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Member, Role
from apps.core import outbox, sql
from apps.core.batch import Batch, open_batch
from apps.core.duties import duty
from apps.core.models import OutboxRow
from apps.runs.finalize import run_finished
from apps.runs.models import Run
from apps.schedules import fire
from apps.schedules.models import Firing, Outcome, Schedule

PER_COMMIT = 200
PASS_SECONDS = 20
HISTORY = timedelta(days=90)
# Prepared, because an idle install asks it twice a second.
_ANY_DUE = "SELECT 1 FROM schedules_schedule WHERE next_at <= $1 ORDER BY next_at LIMIT 1"
log = logging.getLogger(__name__)


def _due() -> QuerySet[Schedule]:
    return Schedule.objects.filter(next_at__lte=timezone.now()).order_by("next_at")


def _ownerless() -> QuerySet[Schedule]:
    lost = Member.objects.filter(~Q(removed_at=None) | Q(user__is_active=False) | Q(role=Role.VIEWER))
    return Schedule.objects.filter(member__in=lost).exclude(next_at=None)


@duty("schedules", every=0.5, pending=lambda: bool(sql.fetch(_ANY_DUE, timezone.now())))
def fire_due() -> None:
    deadline = time.monotonic() + PASS_SECONDS
    while _advance(list(_due().values_list("id", flat=True)[:PER_COMMIT])) and time.monotonic() < deadline:
        pass


@duty("schedules.owners", every=5, pending=sql.any_of(_ownerless))
def pause_the_ownerless() -> None:
    _advance(list(_ownerless().values_list("id", flat=True)[:PER_COMMIT]))


def _advance(ids: list[UUID]) -> bool:
    """Whether there was anything to do. A schedule that raises holds up no other."""
    try:
        with open_batch() as batch:
            if schedules := list(fire.lockable(skip_locked=True).filter(id__in=ids)):
                fire.advance(batch, schedules)
        return bool(schedules)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        if len(ids) > 1:
            return any([_advance([each]) for each in ids])  # noqa: C419
        log.exception("Schedule %s could not fire", ids[0])
    with open_batch() as batch:
        for line in fire.open_lines(batch, fire.lockable().filter(id__in=ids)):
            fire.pause_itself(batch, line, "It could not fire. The server's log has the cause.")
    return True


@run_finished
def tell_the_schedule(batch: Batch, run: Run) -> None:
    """Through the outbox, because a schedule is locked before a thread and never after."""
    if "schedule_id" in run.metadata:
        # Not as `run_id`, or the row would be deleted with the thread, and the next firing would be left waiting.
        outbox.enqueue(batch, "schedules.run_ended", {"ended": str(run.id)}, organization_id=run.organization_id)


@outbox.local("schedules.run_ended")
def count_ended_runs(batch: Batch, rows: list[OutboxRow]) -> None:
    freed = fire.lockable().filter(open_run_id__in=[row.payload["ended"] for row in rows])
    fire.start(batch, fire.open_lines(batch, freed))


@duty("schedules.history", every=3600)
def forget_old_firings() -> None:
    Firing.objects.filter(created_at__lt=timezone.now() - HISTORY).exclude(outcome=Outcome.WAITING).delete()
