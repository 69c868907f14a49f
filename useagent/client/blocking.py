"""The SDK for code with no event loop. Each method is that of the same name in `calls` or `handles`."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from typing import IO, Any, Self, TypeVar, Unpack

from useagent.client.calls import AsyncClient
from useagent.client.connection import RequestOptions
from useagent.client.handles import STREAM_PATIENCE_SECONDS, WAIT_SECONDS, AsyncRunHandle, AsyncTaskHandle
from useagent.client.records import Event, Json, Run, RunOptions, Task
from useagent.client.transport import BlockingTransport, Transport

T = TypeVar("T")


def _now(call: Coroutine[Any, Any, T]) -> T:
    """Over a blocking transport, a coroutine runs to its end in one step."""
    try:
        call.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("A blocking call was suspended.")


def _each(items: AsyncGenerator[T]) -> Generator[T]:
    try:
        while True:
            yield _now(anext(items))
    except StopAsyncIteration:
        return
    finally:
        _now(items.aclose())


class _Calls(AsyncClient):
    def _transport(self) -> Transport:
        return BlockingTransport(self.url)


class RunHandle:
    def __init__(self, inner: AsyncRunHandle) -> None:
        self._inner, self.id, self.thread_id = inner, inner.id, inner.thread_id

    def __repr__(self) -> str:
        return repr(self._inner)

    @property
    def run(self) -> Run:
        """The run as it was last seen."""
        return self._inner.run

    def refresh(self) -> Run:
        return _now(self._inner.refresh())

    def cancel(self) -> Run:
        return _now(self._inner.cancel())

    def retry(self) -> "RunHandle":
        return RunHandle(_now(self._inner.retry()))

    def wait(self, timeout: float = WAIT_SECONDS, *, raise_on_stall: bool = True) -> Run:
        return _now(self._inner.wait(timeout, raise_on_stall=raise_on_stall))

    def events(
        self,
        after: int = 0,
        *,
        patience: float = STREAM_PATIENCE_SECONDS,
        on_outage: Callable[[bool], object] = lambda away: None,
    ) -> Generator[Event]:
        return _each(self._inner.events(after, patience=patience, on_outage=on_outage))


class TaskHandle:
    def __init__(self, inner: AsyncTaskHandle) -> None:
        self._inner, self.id = inner, inner.id

    def __repr__(self) -> str:
        return repr(self._inner)

    @property
    def task(self) -> Task:
        """The task as it was last seen."""
        return self._inner.task

    def refresh(self) -> Task:
        return _now(self._inner.refresh())

    def cancel(self) -> Task:
        return _now(self._inner.cancel())

    def wait(self, timeout: float = WAIT_SECONDS, *, raise_on_stall: bool = True) -> Task:
        return _now(self._inner.wait(timeout, raise_on_stall=raise_on_stall))


class Client:
    """With no arguments it uses `USEAGENT_URL` and `USEAGENT_API_KEY`, or else the saved credentials.

    Threads may share it. `AsyncClient` has the same methods, and describes each.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None, *, patience: float = 30) -> None:
        self._calls = _Calls(url, api_key, patience=patience)
        self.url = self._calls.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        _now(self._calls.close())

    def request(self, method: str, path: str, json: Any = None, **options: Unpack[RequestOptions]) -> Any:
        return _now(self._calls.request(method, path, json, **options))

    def pages(self, path: str, **params: Any) -> Generator[Json]:
        return _each(self._calls.pages(path, **params))

    def download(self, path: str, into: IO[bytes]) -> None:
        _now(self._calls.download(path, into))

    def run(self, prompt: str, *, key: str | None = None, **options: Unpack[RunOptions]) -> RunHandle:
        return RunHandle(_now(self._calls.run(prompt, key=key, **options)))

    def get_run(self, run_id: str) -> RunHandle:
        return RunHandle(_now(self._calls.get_run(run_id)))

    def as_completed(
        self, handles: Iterable[RunHandle], timeout: float = WAIT_SECONDS, *, raise_on_stall: bool = True
    ) -> Generator[RunHandle]:
        outer = {handle._inner: handle for handle in handles}
        for inner in _each(self._calls.as_completed(outer, timeout, raise_on_stall=raise_on_stall)):
            yield outer[inner]

    def task(
        self, tool: str, input: Json | None = None, *, domain: str | None = None, key: str | None = None
    ) -> TaskHandle:
        return TaskHandle(_now(self._calls.task(tool, input, domain=domain, key=key)))

    def tasks(
        self, tool: str, inputs: Iterable[Json], *, domain: str | None = None, key: str | None = None
    ) -> list[TaskHandle]:
        return [TaskHandle(each) for each in _now(self._calls.tasks(tool, inputs, domain=domain, key=key))]

    def get_task(self, task_id: str) -> TaskHandle:
        return TaskHandle(_now(self._calls.get_task(task_id)))
