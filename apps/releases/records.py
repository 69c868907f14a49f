"""Keeps the records in step with the pointer, also after a shipper has died."""

from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from apps.core.duties import duty
from apps.releases import build, checks
from apps.releases.models import UNSETTLED, Release, State
from apps.releases.pointer import Busy, Shelf
from useagent import config

ABANDONED = "The command that was shipping it was killed."


def shelf() -> Shelf:
    return Shelf(settings.HOME)


def ours() -> QuerySet[Release]:
    return Release.objects.filter(machine=config.machine())


def _out_of_step() -> bool:
    if not (shelf().folder / "lock").exists() or shelf().busy():
        return False
    marked = ours().filter(state__in=[*UNSETTLED, State.ACTIVE]).values_list("id", "state")
    active = shelf().settle().active
    return [(str(id), state) for id, state in marked] != ([(active, State.ACTIVE)] if active else [])


@duty("releases", every=2, pending=_out_of_step)
def settle_abandoned() -> None:
    with suppress(Busy), shelf().one_at_a_time():
        settle(ABANDONED)


def settle(reason: str) -> None:
    """The lane must be held. The records come last, so that all this is done again if it is cut short."""
    checks.clear_up()
    build.remove(shelf().scratch)  # A keeper exits when its folder has gone.
    build.prune(shelf())
    follow_the_pointer(reason)


@transaction.atomic
def follow_the_pointer(reason: str) -> None:
    pointer = shelf().pointer()
    for release in ours().filter(state__in=[*UNSETTLED, State.ACTIVE]).select_for_update():
        if release.state == State.ACTIVE and str(release.id) == pointer.previous:
            release.state = State.REPLACED
        elif str(release.id) != pointer.active:
            went_live = release.state in (State.ON_TRIAL, State.ACTIVE)
            release.state, release.reason = State.ROLLED_BACK if went_live else State.REFUSED, reason
        release.save()
    if pointer.active:
        ours().filter(id=pointer.active).update(state=State.ACTIVE, reason="")
