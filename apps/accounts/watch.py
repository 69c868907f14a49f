"""Ends open streams when their holder loses access."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.contrib.sessions.models import Session
from django.utils import timezone

from apps.accounts.actors import Actor, in_good_standing
from apps.core.background import in_database, service
from apps.core.wakeups import hub

POLL_SECONDS = 5  # For keys that expire, which wake nobody.
_watched: dict[Callable[[], object], tuple[Actor, str | None]] = {}


@contextmanager
def while_allowed(actor: Actor, session_key: str | None, on_loss: Callable[[], object]) -> Iterator[None]:
    """Call `on_loss` if, inside the block, the actor's membership, role, key or login ends."""
    _watched[on_loss] = (actor, None if actor.key_id else session_key)
    try:
        yield
    finally:
        _watched.pop(on_loss, None)


def _still_allowed(holders: set[tuple[Actor, str | None]]) -> set[tuple[Actor, str | None]]:
    actors = in_good_standing(actor for actor, _ in holders)
    sessions = Session.objects.filter(pk__in=[key for _, key in holders if key], expire_date__gt=timezone.now())
    live = {None, *sessions.values_list("pk", flat=True)}
    return {(actor, key) for actor, key in holders if actor in actors and key in live}


@service
async def watch_access() -> None:
    with hub.alarm("access") as alarm:
        while True:
            if holders := set(_watched.values()):
                lost = holders - await in_database(_still_allowed, holders)
                for on_loss in [each for each, holder in _watched.items() if holder in lost]:
                    on_loss()
            await alarm.wait(POLL_SECONDS)
