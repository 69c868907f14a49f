"""What people do to schedules, from REST, the browser and the admin alike."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.models import Role
from apps.accounts.tokens import digest, new_token
from apps.commands.accept import accept_run_command
from apps.core.batch import open_batch
from apps.core.problems import Problem, invalid
from apps.schedules import fire
from apps.schedules.models import Firing, Outcome, Schedule

TIMING = frozenset({"cron", "at", "timezone"})


@transaction.atomic
def create(actor: Actor, **values: Any) -> Schedule:
    actor.require(Role.MEMBER)
    schedule = Schedule(organization_id=actor.organization_id, **values)
    _take_over(actor, schedule)
    _set_next(schedule, timezone.now())
    schedule.save(force_insert=True)
    audit(actor, "schedule.created", schedule)
    return schedule


def change(actor: Actor, schedule: Schedule, **values: Any) -> Schedule:
    actor.require(Role.MEMBER)
    with open_batch() as batch:
        schedule = fire.lockable().get(id=schedule.id)
        changed = {name for name, value in values.items() if getattr(schedule, name) != value}
        for name in changed:
            setattr(schedule, name, values[name])
        resumed = "enabled" in changed and schedule.enabled
        # Nobody may choose what runs in another's name.
        if "run" in changed or (resumed and not fire.owner_may_run(schedule)):
            _take_over(actor, schedule)
        if resumed:
            schedule.failures, schedule.pause_reason = 0, ""
        if resumed or changed & TIMING:
            _set_next(schedule, batch.now)
        if "enabled" in changed and not resumed:
            fire.pause(batch, *fire.open_lines(batch, [schedule]))
        schedule.save()
        if changed:
            verb = "changed" if changed != {"enabled"} else "resumed" if resumed else "paused"
            audit(actor, f"schedule.{verb}", schedule, fields=sorted(changed))
    return schedule


@transaction.atomic
def delete(actor: Actor, schedule: Schedule) -> None:
    """Its runs stay, and one that is in flight goes on."""
    actor.require(Role.MEMBER)
    audit(actor, "schedule.deleted", schedule)
    fire.lockable().get(id=schedule.id).delete()


def run_now(actor: Actor, schedule: Schedule, key: str | None = None) -> tuple[Firing, bool]:
    """The firing, and whether it is new. It obeys `overlap`, and works while the schedule is paused."""
    actor.require(Role.MEMBER)
    key = f"now:{digest(key or new_token())}"
    with open_batch() as batch:
        schedule = fire.lockable().get(id=schedule.id)
        if known := schedule.firings.filter(key=key).first():
            return known, False
        if not fire.owner_may_run(schedule):
            raise Problem(409, "owner_lost_access", f"{schedule.member} may no longer start runs. Resume it first.")
        [line] = fire.open_lines(batch, [schedule])
        owned = {"organization_id": schedule.organization_id, "schedule": schedule}
        firing = Firing(key=key, planned_at=batch.now, manual=True, **owned)
        batch.insert(firing)
        fire.offer(batch, line, firing, busy=bool(line.run or line.waiting))
        fire.start(batch, [line])
        if firing.outcome == Outcome.SKIPPED:
            raise Problem(409, "schedule_busy", "The schedule's last run has not ended.")
        if firing.outcome == Outcome.REFUSED:
            raise Problem(409, firing.reason, firing.detail)
        audit(actor, "schedule.run_now", schedule)
    return firing, True


def _set_next(schedule: Schedule, now: datetime) -> None:
    upcoming = next(fire.timing_of(schedule).after(now), None)
    if schedule.enabled and not upcoming:
        raise invalid("at", "That time has passed.")
    schedule.next_at = upcoming if schedule.enabled else None


def _take_over(actor: Actor, schedule: Schedule) -> None:
    """Make the actor the owner, after a rehearsal at the door: a mistake shows now, and not at three at night."""
    if not actor.member_id:
        raise Problem(403, "permission_denied", "A schedule runs as a member. Join its organization first.")
    schedule.member_id = actor.member_id
    request = fire.request_of(Schedule(id=schedule.id, run=schedule.run))
    try:
        with transaction.atomic():
            accept_run_command(actor, request, source="schedule")
            transaction.set_rollback(True)
    except Problem as problem:
        if problem.status != 429:  # A full queue or a spent budget says nothing about a later day.
            raise
