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
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from apps.core import sql
from apps.core.batch import Batch, open_batch, wake
from apps.core.duties import duty
from apps.core.models import OutboxRow
from apps.core.text import clip, storable

MAX_ATTEMPTS = 12
LOCAL_BATCH = 200
DRAIN_SECONDS = 20
LEASE = timedelta(seconds=6)  # Renewed while a row is being done, so it only says how soon a crash is noticed.
RENEW = timedelta(seconds=1)
POLL_SECONDS = 0.1
LINGER_SECONDS = 1.5  # A courier stays this long with nothing to do, and so is there for a row put off by a second.
NO_LANE = "*"  # Remote rows that wait for no other.

P = ParamSpec("P")
T = TypeVar("T")
LocalHandler = Callable[[Batch, list[OutboxRow]], None]
RemoteHandler = Callable[[OutboxRow], None]
log = logging.getLogger(__name__)
_couriers: dict[str, "Courier"] = {}
_clerk = ThreadPoolExecutor(1, thread_name_prefix="outbox")


class Later(Exception):
    """Raised by a handler that was told when to come back. It uses up no attempt."""

    def __init__(self, seconds: float, reason: str = "") -> None:
        super().__init__(reason)
        self.seconds = seconds


class Hopeless(Exception):
    """Raised by a handler when trying again cannot help."""


def enqueue(batch: Batch, kind: str, payload: dict[str, Any], *, organization_id: UUID, lane: str = "") -> None:
    lane = lane or (NO_LANE if kind in _couriers else "")
    batch.insert(sql.build(OutboxRow, organization_id=organization_id, kind=kind, lane=lane, payload=payload))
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
        duty(kind, every=2, pending=sql.any_of(lambda: _due(kind)))(lambda: _drain_local(kind, handler))
        return handler

    return register


def remote(kind: str, *, threads: int = 16, width: int = 1) -> Callable[[RemoteHandler], RemoteHandler]:
    """The handler runs outside any transaction, and must set its own timeouts.

    At most `threads` rows are done at a time. A lane's rows are done one by one and in order, so one that fails holds
    up the rest until it is dead. With a `width`, a lane has that many going at once, in no order.
    """

    def register(handler: RemoteHandler) -> RemoteHandler:
        courier = _couriers[kind] = Courier(kind, handler, threads, width)
        any_due = sql.any_of(lambda: _due(kind))
        duty(kind, every=1, pending=lambda: any_due() and bool(courier.ready()))(courier.set_out)
        return handler

    return register


def ask(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run ORM code on the couriers' one connection, so that a handler holds none while it waits for a receiver."""

    def call() -> T:
        try:
            return function(*args, **kwargs)
        except (OperationalError, InterfaceError):
            connection.close()
            raise

    return _clerk.submit(call).result()


def _due(kind: str) -> QuerySet[OutboxRow]:
    return OutboxRow.objects.filter(kind=kind, dead=False, next_try_at__lte=timezone.now()).order_by("next_try_at")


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


# It hops from lane to lane along the index, so a lane of a million rows costs what a lane of one does. When threads
# are short, chance picks among the lanes: by age, a long lane would always win. BETWEEN with an
# order by lane leaves the planner one index to choose, whatever the statistics of this ever-changing table say.
_READY = """
    WITH RECURSIVE live AS NOT MATERIALIZED (
        SELECT * FROM core_outboxrow WHERE kind = %(kind)s AND lane <> '' AND NOT dead
    ), going AS (
        SELECT lane, count(*) FROM core_outboxrow WHERE kind = %(kind)s AND leased AND next_try_at > %(now)s GROUP BY 1
    ), lanes AS (
        (SELECT lane FROM live ORDER BY lane LIMIT 1)
        UNION ALL
        SELECT (SELECT lane FROM live WHERE lane > lanes.lane ORDER BY lane LIMIT 1) FROM lanes WHERE lane IS NOT NULL
    )
    SELECT id FROM lanes LEFT JOIN going USING (lane), LATERAL (
        SELECT CASE lane WHEN %(free)s THEN %(threads)s ELSE %(width)s END AS width
    ) allowed, LATERAL (
        (
            SELECT id, next_try_at FROM live WHERE width = 1 AND lane BETWEEN lanes.lane AND lanes.lane
            ORDER BY lane, id LIMIT 1
        ) UNION ALL (
            SELECT id, next_try_at FROM live WHERE width > 1 AND lane BETWEEN lanes.lane AND lanes.lane
            ORDER BY lane, next_try_at LIMIT greatest(0, width - coalesce(going.count, 0))
        )
    ) front
    WHERE next_try_at <= %(now)s AND coalesce(going.count, 0) < width
    ORDER BY row_number() OVER (PARTITION BY lane) + coalesce(going.count, 0), random()
    LIMIT greatest(0, %(threads)s - (SELECT coalesce(sum(count), 0) FROM going))
"""


class Courier:
    """Does one remote kind's rows on threads of its own, so that no receiver ties up a worker of the cluster."""

    def __init__(self, kind: str, handler: RemoteHandler, threads: int, width: int) -> None:
        self.kind, self.handler, self.threads, self.width = kind, handler, threads, width
        self._doing: dict[Future[None], OutboxRow] = {}
        self._thread: Thread | None = None

    def ready(self) -> list[UUID]:
        asked: dict[str, Any] = {"kind": self.kind, "threads": self.threads, "width": self.width, "free": NO_LANE}
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off")
            cursor.execute(_READY, {**asked, "now": timezone.now()})
            return [row[0] for row in cursor.fetchall()]

    def set_out(self) -> None:
        if not (self._thread and self._thread.is_alive()):
            self._thread = Thread(target=self._drain, daemon=True)
            self._thread.start()

    def _drain(self) -> None:
        busy_at = time.monotonic()
        with ThreadPoolExecutor(self.threads) as threads:
            while self._doing or time.monotonic() - busy_at < LINGER_SECONDS:
                try:
                    self._doing |= {threads.submit(self._do, row): row for row in ask(self._turn)}
                except (OperationalError, InterfaceError) as error:
                    # What is finished stays in hand, to be recorded later and not done again.
                    log.info("%s waits for the database: %s", self.kind, error)
                    time.sleep(POLL_SECONDS)
                if self._doing:
                    wait(self._doing, POLL_SECONDS, FIRST_COMPLETED)
                    busy_at = time.monotonic()
                else:
                    time.sleep(POLL_SECONDS)

    def _do(self, row: OutboxRow) -> None:
        try:
            if row.attempts > MAX_ATTEMPTS:
                raise Hopeless("The process died during the last attempt.")
            self.handler(row)
        finally:
            connection.close()

    def _turn(self) -> list[OutboxRow]:
        """Record what is finished, renew the leases of the rest, and lease more."""
        finished = {future: row for future, row in self._doing.items() if future.done()}
        with transaction.atomic():
            # One courier of a kind at a time, in all replicas, since each counts what the others hold.
            sql.lock(f"outbox:{self.kind}")
            OutboxRow.objects.filter(id__in=[row.id for f, row in finished.items() if not f.exception()]).delete()
            for future, row in finished.items():
                if error := future.exception():
                    _put_off(row, error)
            lease = timezone.now() + LEASE
            going = [row.id for future, row in self._doing.items() if future not in finished]
            OutboxRow.objects.filter(id__in=going, leased=True, next_try_at__lt=lease - RENEW).update(next_try_at=lease)
            taken = OutboxRow.objects.filter(id__in=self.ready())
            taken.update(attempts=F("attempts") + 1, leased=True, next_try_at=lease)
            rows = list(taken)
        for future in finished:
            del self._doing[future]
        return rows


def _put_off(row: OutboxRow, error: BaseException) -> None:
    if isinstance(error, Later):
        attempts, delay, dead = row.attempts - 1, error.seconds, False
    else:
        log.warning("Outbox row %s failed: %r", row, error)
        attempts, delay = row.attempts, min(3 ** (row.attempts - 1), 3600)
        dead = isinstance(error, Hopeless) or attempts >= MAX_ATTEMPTS
    OutboxRow.objects.filter(id=row.id).update(
        attempts=attempts,
        dead=dead,
        leased=False,
        next_try_at=timezone.now() + timedelta(seconds=delay),
        last_error=clip(storable(str(error) or repr(error)), 2000),
    )
