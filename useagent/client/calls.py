"""The SDK's calls, written once. `Client` runs these same coroutines over a transport that blocks."""

import os
from collections.abc import AsyncGenerator, Iterable
from typing import IO, Any, Self, Unpack
from urllib.parse import quote

from useagent.client import credentials
from useagent.client.connection import Connection, RequestOptions
from useagent.client.handles import WAIT_SECONDS, AsyncRunHandle, AsyncTaskHandle, as_completed
from useagent.client.records import Json, Run, RunOptions, Task
from useagent.client.transport import Transport


def new_key() -> str:
    return os.urandom(16).hex()


class AsyncClient:
    """With no arguments it uses `USEAGENT_URL` and `USEAGENT_API_KEY`, or else the saved credentials.

    A call keeps trying for `patience` seconds while the server is away, wherever that is safe.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, patience: float = 30) -> None:
        self.url, api_key = credentials.resolve(url, api_key)
        self.connection = Connection(self.url, api_key, self._transport(), patience)

    def _transport(self) -> Transport:
        from useagent.client.async_transport import AsyncTransport

        return AsyncTransport(self.url)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.connection.transport.close()

    async def request(self, method: str, path: str, json: Any = None, **options: Unpack[RequestOptions]) -> Any:
        """Any call under `/api/v1`. It returns the JSON, or the bytes of another type, or None for no body."""
        return await self.connection.request(method, path, json, options)

    async def pages(self, path: str, **params: Any) -> AsyncGenerator[Json]:
        """Each item of a list, page after page."""
        page = await self.request("GET", path, params=params)
        while True:
            for item in page["results"]:
                yield item
            if not page["next"]:
                return
            page = await self.request("GET", page["next"])

    async def download(self, path: str, into: IO[bytes]) -> None:
        """Stream a large answer to a file. It is tried once."""
        async with self.connection.open("GET", path, None, {}) as reply:
            while part := await reply.read():
                into.write(part)

    async def run(self, prompt: str, *, key: str | None = None, **options: Unpack[RunOptions]) -> AsyncRunHandle:
        """Start a run. However often the request has to be sent, it makes one. So does a `key` used again."""
        request = {"prompt": prompt, **{name: value for name, value in options.items() if value is not None}}
        run = await self.request("POST", "/runs", request, key=new_key() if key is None else key)
        return AsyncRunHandle(self.connection, Run(run))

    async def get_run(self, run_id: str) -> AsyncRunHandle:
        return AsyncRunHandle(self.connection, Run(await self.request("GET", f"/runs/{quote(run_id, safe='')}")))

    def as_completed(
        self, handles: Iterable[AsyncRunHandle], timeout: float = WAIT_SECONDS, *, raise_on_stall: bool = True
    ) -> AsyncGenerator[AsyncRunHandle]:
        """Each handle once its run has ended, with `handle.run` up to date. The timeout is for them all."""
        return as_completed(self.connection, handles, timeout, raise_on_stall)

    async def task(
        self, tool: str, input: Json | None = None, *, domain: str | None = None, key: str | None = None
    ) -> AsyncTaskHandle:
        """Start a task with no run around it."""
        path, request = f"/tools/{quote(tool, safe='')}/tasks", {"input": input or {}, "domain": domain}
        task = await self.request("POST", path, request, key=new_key() if key is None else key)
        return AsyncTaskHandle(self.connection, Task(task))

    async def tasks(
        self, tool: str, inputs: Iterable[Json], *, domain: str | None = None, key: str | None = None
    ) -> list[AsyncTaskHandle]:
        """Start up to a thousand tasks in one request: all of them, or none."""
        path, request = f"/tools/{quote(tool, safe='')}/tasks/batch", {"inputs": list(inputs), "domain": domain}
        started = await self.request("POST", path, request, key=new_key() if key is None else key)
        return [AsyncTaskHandle(self.connection, Task(task)) for task in started["results"]]

    async def get_task(self, task_id: str) -> AsyncTaskHandle:
        return AsyncTaskHandle(self.connection, Task(await self.request("GET", f"/tasks/{quote(task_id, safe='')}")))
