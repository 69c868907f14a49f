"""Side effects that commit with their cause, and are then done at least once.

A *local* kind is database work: rows are done in batches, in the transaction that deletes them. A *remote* kind
talks to the outside: each row is leased and done on its own thread, so a slow receiver delays only its lane.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import timedelta
from threading import Thread
from typing import Any
from uuid import UUID

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from apps.core.batch import Batch, open_batch, wake
from apps.core.duties import duty
from apps.core.models import OutboxRow
from apps.core.text import clip, storable

MAX_ATTEMPTS = 12
LOCAL_BATCH = 200
REMOTE_THREADS = 16
DRAIN_SECONDS = 20
LEASE = timedelta(seconds=6)  # Renewed while a row is being done, so it only says how soon a crash is noticed.

LocalHandler = Callable[[Batch, list[OutboxRow]], None]
RemoteHandler = Callable[[OutboxRow], None]
log = logging.getLogger(__name__)
_couriers: dict[str, Thread] = {}


class Later(Exception):
    """Raised by a handler that was told when to come back. It uses up no attempt."""

    def __init__(self, seconds: float, reason: str = "") -> None:
        super().__init__(reason)
        self.seconds = seconds


class Hopeless(Exception):
    """Raised by a handler when trying again cannot help."""


def enqueue(batch: Batch, kind: str, payload: dict[str, Any], *, organization_id: UUID, lane: str = "") -> None:
    batch.insert(OutboxRow(organization_id=organization_id, kind=kind, lane=lane, payload=payload))
    batch.wake(f"duty:{kind}")


def revive(rows: QuerySet[OutboxRow]) -> int:
    """Give dead rows a fresh set of attempts."""
    kinds = set(rows.values_list("kind", flat=True))
    count = rows.filter(dead=True).update(dead=False, attempts=0, next_try_at=timezone.now())
    for kind in kinds:
        wake(f"duty:{kind}")
    return count


def local(kind: str) -> Callable[[LocalHandler], LocalHandler]:
    def register(handler: LocalHandler) -> LocalHandler:
        duty(kind, every=2, pending=lambda: _due(kind).exists())(lambda: _drain_local(kind, handler))
        return handler

    return register


def remote(kind: str) -> Callable[[RemoteHandler], RemoteHandler]:
    """The handler runs outside any transaction, and must set its own timeouts."""

    def register(handler: RemoteHandler) -> RemoteHandler:
        @duty(kind, every=1, pending=lambda: _ready(kind).exists())
        def send_a_courier() -> None:
            # The task returns at once, so that no receiver can tie up one of the cluster's workers.
            if kind not in _couriers or not _couriers[kind].is_alive():
                _couriers[kind] = Thread(target=_in_thread, args=(_drain_remote, kind, handler), daemon=True)
                _couriers[kind].start()

        return handler

    return register


def _due(kind: str) -> QuerySet[OutboxRow]:
    return OutboxRow.objects.filter(kind=kind, dead=False, next_try_at__lte=timezone.now()).order_by("next_try_at")


def _ready(kind: str) -> QuerySet[OutboxRow]:
    ahead = OutboxRow.objects.filter(kind=kind, lane=OuterRef("lane"), dead=False, id__lt=OuterRef("id"))
    return _due(kind).filter(~Exists(ahead.exclude(lane="")))


def _drain_local(kind: str, handler: LocalHandler) -> None:
    def do(due: QuerySet[OutboxRow]) -> int:
        rows: list[OutboxRow] = []
        try:
            with open_batch() as batch:
                rows = list(due.select_for_update(skip_locked=True)[:LOCAL_BATCH])
                handler(batch, rows)
                OutboxRow.objects.filter(id__in=[row.id for row in rows]).delete()
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            for row in rows:
                if len(rows) > 1:
                    do(_due(kind).filter(id=row.id))
                else:
                    row.attempts += 1
                    _put_off(row, error)
        return len(rows)

    deadline = time.monotonic() + DRAIN_SECONDS
    while do(_due(kind)) == LOCAL_BATCH and time.monotonic() < deadline:
        pass


def _drain_remote(kind: str, handler: RemoteHandler) -> None:
    doing: dict[Future[None], OutboxRow] = {}
    with ThreadPoolExecutor(REMOTE_THREADS) as threads:
        while True:
            held = [row.id for row in doing.values()]
            OutboxRow.objects.filter(id__in=held).update(next_try_at=timezone.now() + LEASE)
            for row in _lease(kind, REMOTE_THREADS - len(doing)):
                doing[threads.submit(_in_thread, handler, row)] = row
            if not doing:
                return
            for finished in wait(doing, timeout=0.1, return_when=FIRST_COMPLETED).done:
                row = doing.pop(finished)
                if error := finished.exception():
                    _put_off(row, error)
                else:
                    OutboxRow.objects.filter(id=row.id).delete()


def _lease(kind: str, count: int) -> list[OutboxRow]:
    with transaction.atomic():
        rows = list(_ready(kind).select_for_update(skip_locked=True)[:count])
        leased = OutboxRow.objects.filter(id__in=[row.id for row in rows])
        leased.update(attempts=F("attempts") + 1, next_try_at=timezone.now() + LEASE)
    for row in rows:
        row.attempts += 1
    return rows


def _in_thread(function: Callable[..., None], *arguments: Any) -> None:
    try:
        function(*arguments)
    finally:
        connection.close()


def _put_off(row: OutboxRow, error: BaseException) -> None:
    if isinstance(error, Later):
        row.attempts -= 1
        delay = error.seconds
    else:
        log.warning("Outbox row %s failed: %r", row, error)
        delay = min(3 ** (row.attempts - 1), 3600)
        row.dead = isinstance(error, Hopeless) or row.attempts >= MAX_ATTEMPTS
    OutboxRow.objects.filter(id=row.id).update(
        attempts=row.attempts,
        dead=row.dead,
        next_try_at=timezone.now() + timedelta(seconds=delay),
        last_error=clip(storable(str(error) or repr(error)), 2000),
    )
