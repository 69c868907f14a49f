"""Following and waiting for runs and tasks. Nothing here ends one, except `cancel`."""

import json
import time
from collections.abc import AsyncGenerator, Callable, Container, Iterable
from contextlib import aclosing
from typing import Any

from useagent.client.connection import SILENCE_SECONDS, Connection, Outage, is_passing
from useagent.client.errors import UseAgentError, WaitTimeout, WorkerStallError
from useagent.client.records import ENDED, Event, Run, Task

WAIT_SECONDS = 600
STREAM_PATIENCE_SECONDS = 600
LOOK_SECONDS = 2  # How soon a wait notices a stall.
BATCH_LOOK_SECONDS = 0.5
IDS_PER_REQUEST = 100


class Deadline:
    """Reads that ride out any outage, until one time for them all."""

    def __init__(self, connection: Connection, seconds: float, what: str) -> None:
        self._connection, self._end = connection, time.monotonic() + seconds
        self._message = f"Gave up waiting for {what} after {seconds:g} s. Nothing was cancelled."

    @property
    def left(self) -> float:
        return max(0, self._end - time.monotonic())

    def check(self) -> None:
        if not self.left:
            raise WaitTimeout(self._message)

    async def get(self, path: str, *, wait: float = 0, **params: Any) -> Any:
        outage = Outage(self._connection.transport, float("inf"))
        while True:
            query = {**params, "wait": round(min(wait, self.left), 3) or None}
            timeout = min(SILENCE_SECONDS, self.left + LOOK_SECONDS)
            try:
                return await self._connection.request(
                    "GET", path, None, {"params": query, "patience": 0, "timeout": timeout}
                )
            except UseAgentError as error:
                if not is_passing(error):
                    raise
                self.check()
                await outage.bear(error)

    async def check_workers(self, run_ids: Container[str], **params: str) -> None:
        page = await self.get("/tasks", wait=0, stalled=True, limit=500, **params)
        while True:
            for task in page["results"]:
                if task["run_id"] in run_ids:
                    raise WorkerStallError(task)
            if not page["next"]:
                return
            page = await self.get(page["next"])


class AsyncRunHandle:
    def __init__(self, connection: Connection, run: Run) -> None:
        self._connection, self._path = connection, f"/runs/{run.id}"
        self.id, self.thread_id = run.id, run.thread_id
        #: The run as it was last seen.
        self.run = run

    def __repr__(self) -> str:
        return f"<run {self.id}, {self.run.status}>"

    async def refresh(self) -> Run:
        self.run = Run(await self._connection.request("GET", self._path, None, {}))
        return self.run

    async def cancel(self) -> Run:
        """Ask for the run to be stopped. `wait` says when it has been."""
        self.run = Run(await self._connection.request("POST", f"{self._path}/cancel", None, {"repeatable": True}))
        return self.run

    async def retry(self) -> "AsyncRunHandle":
        """The same request again, in the same thread. A run has one retry, however often this is called."""
        run = await self._connection.request("POST", f"{self._path}/retry", None, {"repeatable": True})
        return AsyncRunHandle(self._connection, Run(run))

    async def wait(self, timeout: float = WAIT_SECONDS, *, raise_on_stall: bool = True) -> Run:
        """The run once it has ended, in whichever way. Raises `WaitTimeout` or `WorkerStallError`."""
        deadline = Deadline(self._connection, timeout, f"run {self.id}")
        while self.run.status not in ENDED:
            self.run = Run(await deadline.get(self._path, wait=LOOK_SECONDS))
            if self.run.status == "running" and raise_on_stall:
                await deadline.check_workers([self.id], run_id=self.id)
            if self.run.status not in ENDED:
                deadline.check()
        return self.run

    async def events(
        self,
        after: int = 0,
        *,
        patience: float = STREAM_PATIENCE_SECONDS,
        on_outage: Callable[[bool], object] = lambda away: None,
    ) -> AsyncGenerator[Event]:
        """The run's events past a cursor, each once and in order, up to `run.sealed`.

        A broken stream is resumed, unless the server stays away for `patience` seconds.
        """
        thread = f"/threads/{self.thread_id}"
        head = await self._connection.request("GET", thread, None, {"params": {"before": 0}, "patience": patience})
        # From one earlier, to see whether the caller's last event was the seal.
        place = {"after": max(after, self.run.position) - 1, "epoch": head["epoch"]}
        async with aclosing(self._connection.follow(f"{thread}/stream", place.copy, patience, on_outage)) as lines:
            async for line in lines:
                if line.startswith(b"data:"):
                    event = Event(json.loads(line[5:]))
                    place["after"] = event.cursor
                    if event.run_id == self.id and event.cursor > after:
                        yield event
                    if event.run_id == self.id and event.kind == "run.sealed":
                        return
                elif line.startswith(b":") and after and self.run.status in ENDED:
                    return  # The stream is idle, so the cursor was past the seal.


async def as_completed(
    connection: Connection, handles: Iterable[AsyncRunHandle], timeout: float, raise_on_stall: bool
) -> AsyncGenerator[AsyncRunHandle]:
    """One request covers a hundred runs, and returns only those that have ended."""
    pending: dict[str, list[AsyncRunHandle]] = {}
    for handle in handles:
        pending.setdefault(handle.id, []).append(handle)
    deadline = Deadline(connection, timeout, f"{len(pending)} runs")
    while pending:
        ids = list(pending)
        await deadline.get(f"/runs/{ids[0]}", wait=BATCH_LOOK_SECONDS)
        for start in range(0, len(ids), IDS_PER_REQUEST):
            some = ids[start : start + IDS_PER_REQUEST]
            ended = (await deadline.get("/runs", id=some, status=ENDED, limit=IDS_PER_REQUEST))["results"]
            for run in sorted(map(Run, ended), key=lambda run: run.finished_at or ""):
                for handle in pending.pop(run.id):
                    handle.run = run
                    yield handle
        if len(pending) == len(ids):
            if raise_on_stall:
                await deadline.check_workers(pending, in_run="true")
            deadline.check()


class AsyncTaskHandle:
    def __init__(self, connection: Connection, task: Task) -> None:
        self._connection, self._path = connection, f"/tasks/{task.id}"
        self.id = task.id
        #: The task as it was last seen.
        self.task = task

    def __repr__(self) -> str:
        return f"<task {self.id}, {self.task.status}>"

    async def refresh(self) -> Task:
        self.task = Task(await self._connection.request("GET", self._path, None, {}))
        return self.task

    async def cancel(self) -> Task:
        self.task = Task(await self._connection.request("POST", f"{self._path}/cancel", None, {"repeatable": True}))
        return self.task

    async def wait(self, timeout: float = WAIT_SECONDS, *, raise_on_stall: bool = True) -> Task:
        """The task once it has ended, in whichever way. Raises `WaitTimeout` or `WorkerStallError`."""
        deadline = Deadline(self._connection, timeout, f"task {self.id}")
        while self.task.status not in ENDED:
            self.task = Task(await deadline.get(self._path, wait=LOOK_SECONDS))
            if self.task.stalled and raise_on_stall:
                raise WorkerStallError(self.task)
            if self.task.status not in ENDED:
                deadline.check()
        return self.task
