"""Follows threads for live viewers.

A viewer is only a cursor that pulls the next page when it has sent the last, so a slow one costs no memory.
Viewers of one thread share a feed: its recent pages, its reads, and their serialized form.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import InterfaceError, OperationalError

from apps.core.background import in_database, service
from apps.core.wakeups import hub
from apps.events import log
from apps.events.log import Page
from apps.events.models import Thread

POLL_SECONDS = 5
PING_SECONDS = 9
RECENT_PAGES = 32
RECENT_BYTES = 512 * 1024
JOINED_BYTES = 16 * 1024
CROWD, SECONDS_PER_VIEWER = 100, 48e-6

_feeds: dict[UUID, "Feed"] = {}


class Feed:
    def __init__(self, thread_id: UUID) -> None:
        self.thread_id = thread_id
        self.viewers = 0
        #: The log's last cursor, or None if it may have grown since we looked.
        self.head: int | None = None
        self._doubts = 0
        self._recent: dict[int, Page] = {}
        self._reads: dict[int, asyncio.Task[Page]] = {}
        self._news = asyncio.Event()
        self._waking: asyncio.TimerHandle | None = None
        self._woken_at = 0.0

    def hear(self, page: Page | None) -> None:
        """A commit in this process brings its page. Any other wake-up makes viewers read."""
        if page and page.after == self.head:
            self.head = page.cursor
        else:
            self.head = None
            self._doubts += 1
        if page:
            self._keep(page)
        self.nudge()

    def nudge(self) -> None:
        """A crowd is woken less often, and with more, so that serving it cannot take all of the loop."""
        loop = asyncio.get_running_loop()
        if self.viewers < CROWD:
            self._wake()
        elif not self._waking:
            self._waking = loop.call_at(self._woken_at + self.viewers * SECONDS_PER_VIEWER, self._wake)

    def _wake(self) -> None:
        self._waking, self._woken_at = None, asyncio.get_running_loop().time()
        self._news.set()
        self._news = asyncio.Event()

    async def next(self, after: int) -> Page:
        """The page after this cursor. An empty one means that the wait was broken off, and nothing is new."""
        if self.head is not None and self.head <= after:
            await self._news.wait()
        if page := self._recent.get(after):
            return self._with_those_that_follow(page)
        if self.head is not None and self.head <= after:
            return Page(after, after)
        if after not in self._reads:
            self._reads[after] = asyncio.create_task(self._read(after))
        return await asyncio.shield(self._reads[after])

    def _with_those_that_follow(self, page: Page) -> Page:
        """A viewer that has fallen behind catches up in one message. Others at its cursor get the same one."""
        parts, cursor, size = [*page.parts], page.cursor, len(page.json)
        while (following := self._recent.get(cursor)) and (size := size + len(following.json)) <= JOINED_BYTES:
            parts += following.parts
            cursor = following.cursor
        if cursor > page.cursor:
            page = self._recent[page.after] = Page(page.after, cursor, parts)
        return page

    async def _read(self, after: int) -> Page:
        doubts = self._doubts
        try:
            page = await in_database(log.read, self.thread_id, after)
        except (OperationalError, InterfaceError):
            await asyncio.sleep(0.25)
            return Page(after, after)
        finally:
            del self._reads[after]
        full = page.cursor - after >= log.PAGE_EVENTS or len(page.json.encode()) >= log.PAGE_BYTES
        if not full and doubts == self._doubts:
            self.head = max(self.head or 0, page.cursor)
        if page.parts:
            self._keep(page)
        return page

    def _keep(self, page: Page) -> None:
        if len(page.json) <= RECENT_BYTES:
            self._recent[page.after] = page
        size = sum(len(kept.json) for kept in self._recent.values())
        while size > RECENT_BYTES or len(self._recent) > RECENT_PAGES:
            size -= len(self._recent.pop(next(iter(self._recent))).json)


@contextmanager
def _joined(thread_id: UUID) -> Iterator[Feed]:
    if thread_id not in _feeds:
        _feeds[thread_id] = Feed(thread_id)
        hub.add(f"thread:{thread_id}", _feeds[thread_id].hear)
    feed = _feeds[thread_id]
    feed.viewers += 1
    try:
        yield feed
    finally:
        feed.viewers -= 1
        if not feed.viewers:
            hub.remove(f"thread:{thread_id}", _feeds.pop(thread_id).hear)


async def follow(thread_id: UUID, after: int) -> AsyncGenerator[Page]:
    """Every event after the cursor, for ever. An empty page comes now and then, for sending as a ping."""
    clock = asyncio.get_running_loop().time
    with _joined(thread_id) as feed:
        sent_at = clock()
        while True:
            page = await feed.next(after)
            if page.parts or clock() - sent_at >= PING_SECONDS:
                yield page
                after, sent_at = page.cursor, clock()


def _heads(ids: list[UUID]) -> dict[UUID, int]:
    return dict(Thread.objects.filter(id__in=ids).values_list("id", "cursor"))


@service
async def cover_lost_wakeups() -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        heads = await in_database(_heads, list(_feeds)) if _feeds else {}
        for thread_id, feed in _feeds.items():
            if feed.head is not None and heads.get(thread_id, 0) > feed.head:
                feed.hear(None)
            feed.nudge()
