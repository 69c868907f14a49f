"""A thread's log: lock, append, and read after a cursor."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

import msgspec

from apps.core import sql
from apps.core.batch import Batch
from apps.core.writer import Writer
from apps.events.models import Event, Thread

PAGE_EVENTS = 2000
PAGE_BYTES = 256 * 1024

_LOCK = f"SELECT {sql.columns(Thread)} FROM events_thread WHERE id = ANY($1::uuid[]) ORDER BY id FOR NO KEY UPDATE"
_EXISTING = "SELECT id FROM events_thread WHERE id = ANY($1::uuid[])"
_READ = """
    SELECT count(*), string_agg(body, ',' ORDER BY cursor) FROM (
        SELECT cursor, body, sum(octet_length(body)) OVER (ORDER BY cursor) - octet_length(body) AS before
        FROM events_event WHERE thread_id = $1 AND cursor > $2::bigint AND cursor <= $2::bigint + $3
    ) page WHERE before < $4
"""


@dataclass
class Page:
    """The events numbered from `after + 1` to `cursor`, as stored."""

    after: int
    cursor: int
    parts: list[str] = field(default_factory=list)

    @cached_property
    def json(self) -> str:
        return f"[{','.join(self.parts)}]"

    @cached_property
    def message(self) -> str:
        return f'{{"type":"events","events":{self.json}}}'


def held_threads(batch: Batch) -> dict[UUID, Thread]:
    return batch.memo("threads", dict)


def lock_threads(batch: Batch, ids: Iterable[UUID], *, skip_locked: bool = False) -> dict[UUID, Thread]:
    """`select_for_update(no_key=True)`, prepared. Lock all that a batch needs in one call, or risk deadlock."""
    held, wanted = held_threads(batch), set(ids)
    if missing := wanted - held.keys():
        statement = f"{_LOCK} SKIP LOCKED" if skip_locked else _LOCK
        held.update({t.id: t for t in sql.fetch_models(Thread, statement, sql.array(list(missing)))})
    return {thread_id: held[thread_id] for thread_id in wanted if thread_id in held}


def lock_thread(batch: Batch, thread_id: UUID) -> Thread:
    if found := lock_threads(batch, [thread_id]):
        return found[thread_id]
    raise Thread.DoesNotExist


def create_thread(batch: Batch, thread: Thread) -> None:
    batch.insert(thread)
    held_threads(batch)[thread.id] = thread


def append(batch: Batch, thread: Thread, run_id: UUID, drafts: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Add events, each a kind and its data, to a locked thread. Viewers get them after the commit."""
    topic = f"thread:{thread.id}"
    page = batch.topics.get(topic) or Page(thread.cursor, thread.cursor)
    ids = {"thread_id": str(thread.id), "run_id": str(run_id)}
    at = msgspec.to_builtins(batch.now)
    for kind, data in drafts:
        page.cursor += 1
        event = {"cursor": page.cursor, **ids, "kind": kind}
        body = msgspec.json.encode({**event, "at": at, "data": data}).decode()
        page.parts.append(body)
        batch.insert_row(Event, {**event, "body": body})
    if page.cursor > thread.cursor:
        thread.cursor = page.cursor
        batch.update(thread)
        batch.wake(topic, page)


def read(thread_id: UUID, after: int, *, limit: int = PAGE_EVENTS, max_bytes: int = PAGE_BYTES) -> Page:
    """It stops at the first event past `max_bytes`, so a page with anything to read is never empty."""
    [(count, joined)] = sql.fetch(_READ, thread_id, after, limit, max_bytes)
    return Page(after, after + count, [joined] if count else [])


def _lock_what_is_free(batch: Batch, ids: set[UUID]) -> set[UUID]:
    missed = ids - lock_threads(batch, ids, skip_locked=True).keys()
    return {row[0] for row in sql.fetch(_EXISTING, sql.array(list(missed)))} if missed else set()


writer = Writer(_lock_what_is_free)
