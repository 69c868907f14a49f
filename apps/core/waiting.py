"""Long polls for plain DRF views."""

import time
from collections.abc import Callable
from typing import TypeVar

from asgiref.sync import async_to_sync
from django.db import connection
from rest_framework import serializers

from apps.core.background import in_database
from apps.core.wakeups import hub

T = TypeVar("T")
POLL_SECONDS = 5


class WaitQuery(serializers.Serializer[None]):
    wait = serializers.FloatField(
        min_value=0,
        max_value=60,
        default=0,
        help_text="Answer as soon as it ends, or after this many seconds.",
    )


async def until(topic: str, look: Callable[[], T | None], seconds: float) -> T | None:
    """Call `look` at each wake-up until it finds something. No connection is held in between."""
    deadline = time.monotonic() + seconds
    with hub.alarm(topic) as alarm:
        while (found := await in_database(look)) is None and (left := deadline - time.monotonic()) > 0:
            if hub.closing:
                break
            await alarm.wait(min(left, POLL_SECONDS))
    return found


def long_poll(topic: str, look: Callable[[], T | None], seconds: float) -> T | None:
    """`until`, from a view. It gives the request's connection back first."""
    connection.close()
    return async_to_sync(until)(topic, look, seconds)
