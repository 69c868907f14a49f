"""Wake-ups between and within processes.

A wake-up says only "look again": it may be lost or doubled, so every listener also polls slowly. Topics that
start with `duty:` go to the django-q2 cluster, and all others to the web processes.
"""

import asyncio
import logging
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import psycopg
from django.db import connection

WEB_CHANNEL = "useagent"
CLUSTER_CHANNEL = "useagent_duties"
TOPICS_PER_PAYLOAD = 70  # A topic has at most 100 characters, and a payload at most 7,999 bytes.

Listener = Callable[[Any], object]
log = logging.getLogger(__name__)


def connection_parameters() -> dict[str, Any]:
    """For a connection that only listens, outside Django's pool."""
    parameters = connection.get_connection_params()
    del parameters["cursor_factory"], parameters["context"]
    return {**parameters, "autocommit": True}


def notifications(topics: Iterable[str]) -> list[dict[str, str]]:
    channels = defaultdict(list)
    for topic in topics:
        channels[CLUSTER_CHANNEL if topic.startswith("duty:") else WEB_CHANNEL].append(topic)
    found = []
    for channel, names in channels.items():
        remaining = iter(names)
        while some := list(islice(remaining, TOPICS_PER_PAYLOAD)):
            found.append({"key": channel, "value": " ".join([hub.origin, *some])})
    return found


class Hub:
    """This process's listeners. They are added and called on the event loop, and get the parcel or None."""

    def __init__(self) -> None:
        self.origin = secrets.token_hex(4)
        #: The process is about to exit, so long polls should answer now.
        self.closing = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listeners: dict[str, set[Listener]] = {}

    def add(self, topic: str, listener: Listener) -> None:
        self._listeners.setdefault(topic, set()).add(listener)

    def remove(self, topic: str, listener: Listener) -> None:
        self._listeners[topic].remove(listener)
        if not self._listeners[topic]:
            del self._listeners[topic]

    @contextmanager
    def alarm(self, topic: str) -> Iterator["Alarm"]:
        alarm = Alarm()
        self.add(topic, alarm.ring)
        try:
            yield alarm
        finally:
            self.remove(topic, alarm.ring)

    def publish(self, topics: dict[str, Any]) -> None:
        """Wake this process's listeners, from any thread, without waiting for NOTIFY to come round."""
        if self._loop and topics:
            self._loop.call_soon_threadsafe(self._deliver, topics)

    def close(self) -> None:
        self.closing = True
        self._deliver(dict.fromkeys(self._listeners))

    def _deliver(self, topics: dict[str, Any]) -> None:
        for topic, parcel in topics.items():
            for listener in tuple(self._listeners.get(topic, ())):
                listener(parcel)

    async def serve(self) -> None:
        self._loop = asyncio.get_running_loop()
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(**connection_parameters()) as listener:
                    await listener.execute(f"LISTEN {WEB_CHANNEL}")
                    self._deliver(dict.fromkeys(self._listeners))
                    async for note in listener.notifies():
                        if not note.payload.startswith(self.origin):
                            self._deliver(dict.fromkeys(note.payload.split()[1:]))
            except psycopg.OperationalError as error:
                log.info("Listening again after: %s", error)
                await asyncio.sleep(0.25)


class Alarm:
    def __init__(self) -> None:
        self._rung = asyncio.Event()
        self._parcel: Any = None

    def ring(self, parcel: Any = None) -> None:
        # Two wake-ups say more than either parcel does.
        self._parcel = None if self._rung.is_set() else parcel
        self._rung.set()

    async def wait(self, seconds: float) -> Any:
        """Wait for a wake-up or for the time to pass. Returns the wake-up's parcel, if it had one."""
        timer = asyncio.get_running_loop().call_later(seconds, self.ring)
        try:
            await self._rung.wait()
        finally:
            timer.cancel()
        self._rung.clear()
        return self._parcel


hub = Hub()
