"""Serves tools. The server owns retries and timeouts: a worker only polls, runs each body once, and reports.

Each tool has a thread that polls and threads for its bodies. One more thread sends results and another sends
heartbeats, so no body can delay them. Async bodies share one event loop.
"""

import asyncio
import json
import logging
import os
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any, Self

from useagent.client.attempts import Attempt
from useagent.client.blocking import Client
from useagent.client.calls import new_key
from useagent.client.connection import is_passing
from useagent.client.errors import UseAgentError
from useagent.client.tools import Tool

TASKS = "/conductor/api/tasks"
#: Draining waits for open polls, since hanging up on one could lose a task that is already on its way.
POLL_SECONDS = 2
RETRY_SECONDS = 0.25
REPORTS_PER_REQUEST = 500
BYTES_PER_REQUEST = 256 * 1024
log = logging.getLogger("useagent.worker")


class Worker:
    """`concurrency` is for each tool. A stateful run is pinned to `id`, which is new for each process."""

    def __init__(
        self,
        tools: Iterable[Tool[..., Any]],
        *,
        client: Client | None = None,
        domain: str | None = None,
        concurrency: int = 8,
        id: str | None = None,
        drain_seconds: float = 300,
    ) -> None:
        self.tools, self.client, self.domain = list(tools), client or Client(), domain
        # In containers, the host name and pid of a restarted process are often those of the one before.
        self.id = id or f"{socket.gethostname()}:{os.getpid()}:{new_key()[:4]}"
        if not self.tools or not all(isinstance(each, Tool) for each in self.tools) or concurrency < 1:
            raise UseAgentError("A worker needs functions that are marked with @tool, and a concurrency of 1 or more.")
        if twice := [each.name for each in self.tools if [t.name for t in self.tools].count(each.name) > 1]:
            raise UseAgentError(f"Two tools are named {twice[0]}.")
        self._concurrency, self._drain_seconds = concurrency, drain_seconds
        self._changed = threading.Condition()
        self._running: dict[str, set[Attempt]] = {each.name: set() for each in self.tools}
        self._results: deque[tuple[Attempt, bytes]] = deque()
        self._draining, self._over, self._new_attempt = threading.Event(), threading.Event(), threading.Event()
        self._pollers: list[threading.Thread] = []
        self._away = False
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    def run(self) -> None:
        """Serve until SIGTERM or Ctrl-C, and then drain. A second signal ends the process at once."""

        def drain(*_: object) -> None:
            self._draining.set()
            for number in before:
                signal.signal(number, signal.SIG_DFL)

        self.define()
        in_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT) if in_main}
        for number in before:
            signal.signal(number, drain)
        try:
            self._begin()
            # A signal that lands on another thread would not end a blocking wait.
            while not self._draining.is_set():
                time.sleep(0.1)
            self.stop()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def define(self) -> None:
        """Tell the server about the tools, waiting for it if it is away."""
        for each in self.tools:
            self._persist(lambda _, tool=each: self._request("PUT", f"/tools/{tool.name}", tool.definition))  # type: ignore[misc]

    def start(self) -> Self:
        """Define the tools, and serve them in the background."""
        self.define()
        self._begin()
        return self

    def stop(self) -> None:
        """Take no more tasks, and wait up to `drain_seconds` for those in hand to end and be reported."""
        self._draining.set()
        log.info("Draining")
        with self._changed:
            self._changed.notify_all()
        for poller in self._pollers:
            poller.join()
        with self._changed:
            self._changed.wait_for(lambda: self._error or not (self._in_hand() or self._results), self._drain_seconds)
            if left := len(self._in_hand()) + len(self._results):
                log.warning("Leaving %d attempts unreported. The server will time them out.", left)
            for attempt in self._in_hand():
                attempt.cancel()
            self._over.set()
            self._new_attempt.set()
            self._changed.notify_all()
        if self._error:
            raise self._error

    def _begin(self) -> None:
        self._loop = asyncio.new_event_loop()
        for job in (self._run_loop, self._send_results, self._send_heartbeats):
            self._spawn(job)
        self._pollers = [self._spawn(self._poll, each) for each in self.tools]
        names = ", ".join(self._running)
        log.info("Worker %s serves %s%s", self.id, names, f" in domain {self.domain}" if self.domain else "")

    def _spawn(self, job: Callable[..., None], *arguments: Any) -> threading.Thread:
        def guarded() -> None:
            try:
                job(*arguments)
            except Exception as error:  # Such as a revoked key. It stops the worker, and `stop` raises it.
                self._draining.set()
                with self._changed:
                    self._error = self._error or error
                    self._changed.notify_all()

        thread = threading.Thread(target=guarded, name=f"useagent{job.__name__}", daemon=True)
        thread.start()
        return thread

    def _in_hand(self) -> list[Attempt]:
        return [attempt for attempts in self._running.values() for attempt in attempts]

    def _run_loop(self) -> None:
        self._loop.run_until_complete(self._until_over())
        self._loop.close()

    async def _until_over(self) -> None:
        while not self._over.is_set() or self._in_hand():
            await asyncio.sleep(RETRY_SECONDS)

    def _poll(self, tool: Tool[..., Any]) -> None:
        running, todo, threads = self._running[tool.name], SimpleQueue[Attempt | None](), 0
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: len(running) < self._concurrency or self._draining.is_set())
                if self._draining.is_set():
                    return
                attempts = self._take(tool, self._concurrency - len(running))
                with self._changed:
                    running.update(attempts)
                for attempt in attempts:
                    todo.put(attempt)
                if attempts:
                    self._new_attempt.set()
                for _ in range(len(running) - threads):
                    self._spawn(self._work, todo)
                    threads += 1
        finally:
            for _ in range(threads):
                todo.put(None)

    def _take(self, tool: Tool[..., Any], count: int) -> list[Attempt]:
        """A poll whose answer was lost is sent again under its id, and gets the tasks that it was given."""
        path = f"{TASKS}/poll/batch/{tool.name}"
        query = {"workerid": self.id, "domain": self.domain, "count": count, "timeout": int(POLL_SECONDS * 1000)}
        query["pollId"] = new_key()
        given = self._persist(
            lambda again: self._request("GET", path, params={**query, "again": again}), self._draining
        )
        return [Attempt(tool, each) for each in given or []]

    def _work(self, todo: SimpleQueue[Attempt | None]) -> None:
        while attempt := todo.get():
            report = attempt.run(self._loop)
            with self._changed:
                self._running[attempt.tool.name].remove(attempt)
                if not attempt.context.cancelled:
                    self._results.append((attempt, report))
                self._changed.notify_all()

    def _send_results(self) -> None:
        """Whatever has gathered during one request goes in the next."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._results or self._over.is_set())
                if self._over.is_set():
                    return
                some: list[bytes] = []
                size = 0
                for _, report in self._results:
                    size += len(report)
                    if some and (size > BYTES_PER_REQUEST or len(some) == REPORTS_PER_REQUEST):
                        break
                    some.append(report)
            self._report(some)
            # A line for each would be a third of a busy worker's work.
            first, more = self._results[0][0], f", and {len(some) - 1} more" if some[1:] else ""
            log.info("Reported on task %s of %s%s", first.context.task_id, first.tool.name, more)
            with self._changed:
                for _ in some:
                    self._results.popleft()
                self._changed.notify_all()

    def _send_heartbeats(self) -> None:
        while self._new_attempt.wait() and not self._over.is_set():
            began = time.monotonic()
            # In short steps, because an attempt with a shorter lease may come meanwhile.
            while (attempts := self._uncancelled()) and time.monotonic() - began < min(
                a.heartbeat_seconds for a in attempts
            ):
                time.sleep(0.05)
            for start in range(0, len(attempts), REPORTS_PER_REQUEST):
                some = attempts[start : start + REPORTS_PER_REQUEST]
                beats = [{"taskId": attempt.id, "status": "IN_PROGRESS", "extendLease": True} for attempt in some]
                verdicts = self._report([json.dumps(beat).encode() for beat in beats])
                for attempt, verdict in zip(some, verdicts, strict=False):
                    if verdict != "accepted":
                        attempt.cancel()

    def _uncancelled(self) -> list[Attempt]:
        with self._changed:
            attempts = [attempt for attempt in self._in_hand() if not attempt.context.cancelled]
            if not attempts and not self._over.is_set():
                self._new_attempt.clear()
            return attempts

    def _report(self, reports: list[bytes]) -> list[str]:
        body = b"[%s]" % b",".join(reports)
        return self._persist(lambda again: self._request("POST", f"{TASKS}/reports", content=body)) or []

    def _request(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        return self.client.request(method, path, body, patience=0, **options)

    def _persist(self, call: Callable[[bool], Any], until: threading.Event | None = None) -> Any:
        """Call until the server answers, however long it is away. The argument says whether it is a repeat."""
        again = False
        while True:
            try:
                answer = call(again)
            except UseAgentError as error:
                if not is_passing(error):
                    raise
                if not self._away:
                    log.warning("%s Trying again until it does.", error)
                self._away = again = True
                if (until or self._over).wait(RETRY_SECONDS):
                    return None
            else:
                self._away = False
                return answer
