"""A django-q2 broker that hands out duties as they fall due or are woken.

It stores no tasks. The work is in the product's own tables, so a cluster that dies loses nothing.
"""

import multiprocessing
import time
import uuid

import psycopg
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone
from django_q.brokers import Broker
from django_q.conf import Conf
from django_q.signing import SignedPackage

from apps.core.duties import DUTIES
from apps.core.wakeups import CLUSTER_CHANNEL, connection_parameters

PACE_SECONDS = 0.1  # Outbox rows gather for this long, so that a drain is one commit and not many.
NAMES = sorted(DUTIES)
# Made before the cluster forks: one process hands tasks out, and another acknowledges them.
_busy_until = multiprocessing.RawArray("d", len(NAMES))


class DutyBroker(Broker):
    def __init__(self, list_key: str | None = None) -> None:
        super().__init__(list_key)
        self._listener: psycopg.Connection | None = None
        self._due = dict.fromkeys(NAMES, 0.0)

    def ping(self) -> bool:
        return True

    def queue_size(self) -> int:
        return 0

    def dequeue(self) -> list[tuple[str, str]]:
        time.sleep(PACE_SECONDS)
        try:
            self._listen()
            return [(name, _task(name)) for name in NAMES if self._claim(name)]
        except (psycopg.Error, DatabaseError):
            # django-q2 would sleep for ten seconds on an exception.
            if self._listener:
                self._listener.close()
            self._listener = None
            connection.close()
            return [("heartbeat", _task("heartbeat"))]

    def acknowledge(self, name: str) -> None:
        _busy_until[NAMES.index(name)] = 0

    fail = acknowledge

    def _listen(self) -> None:
        if not self._listener:
            self._listener = psycopg.connect(**connection_parameters())
            self._listener.execute(f"LISTEN {CLUSTER_CHANNEL}")
        pause = min(0.5, max(0.0, min(self._due.values()) - time.monotonic()))
        for note in self._listener.notifies(timeout=pause, stop_after=1):
            for topic in note.payload.split()[1:]:
                if (name := topic.removeprefix("duty:")) in self._due:
                    self._due[name] = 0

    def _claim(self, name: str) -> bool:
        now, slot = time.monotonic(), NAMES.index(name)
        if now < self._due[name] or now < _busy_until[slot]:
            return False
        # On the clock's own multiples, so that an idle install wakes once for all that are due.
        self._due[name] = now - now % DUTIES[name].every + DUTIES[name].every
        if not DUTIES[name].pending():
            return False
        _busy_until[slot] = now + Conf.RETRY
        return True


def _task(name: str) -> str:
    task = {"func": "apps.core.duties.perform", "args": (name,), "kwargs": {}, "ack_failure": True}
    return SignedPackage.dumps({**task, "id": uuid.uuid4().hex, "name": name, "started": timezone.now()})
