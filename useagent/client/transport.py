"""HTTP for `Client`. It uses only the standard library, because importing httpx takes half of a command's start."""

import http.client
import select
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import IO, NamedTuple, Protocol
from urllib.parse import urlsplit

from useagent.client.errors import Unreachable
from useagent.client.proxies import Proxy, proxy_for

CONNECT_SECONDS = 10
CHUNK_BYTES = 256 * 1024


class Request(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes | IO[bytes] | None
    #: The longest silence to bear.
    timeout: float


class Reply(NamedTuple):
    status: int
    content_type: str
    #: The next part of the body, which is empty at its end.
    read: Callable[[], Awaitable[bytes]]


class Transport(Protocol):
    """Any failure of the network is raised as `Unreachable`."""

    def open(self, request: Request) -> AbstractAsyncContextManager[Reply]: ...
    async def sleep(self, seconds: float) -> None: ...
    async def close(self) -> None: ...


def unreachable(url: str, proxy: Proxy | None, error: BaseException, *, sent: bool) -> Unreachable:
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    way = f" through the proxy {proxy.place}" if proxy else ""
    failure = Unreachable(f"The server at {url} is not answering{way} ({cause}).")
    failure.sent = sent
    return failure


class BlockingTransport:
    """Its coroutines block and never suspend, so they need no event loop. Threads may share it."""

    def __init__(self, url: str) -> None:
        self._url, self._parts = url, urlsplit(url)
        self._proxy = proxy_for(url)
        # HTTPS goes through a tunnel. Plain HTTP is sent to the proxy itself, with the whole address.
        plain = self._proxy if self._parts.scheme == "http" else None
        self._root, self._headers = (url, plain.headers) if plain else (self._parts.path, {})
        self._idle: list[http.client.HTTPConnection] = []

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Reply]:
        connection, finished = self._connection(request.timeout), False

        async def read() -> bytes:
            nonlocal finished
            try:
                part = response.read1(CHUNK_BYTES)
                if not part and response.length:
                    raise ConnectionError("the answer was cut short")
            except (OSError, http.client.HTTPException) as error:
                raise unreachable(self._url, self._proxy, error, sent=True) from None
            finished = not part
            return part

        try:
            response = self._send(connection, request)
            with response:
                yield Reply(response.status, response.headers.get_content_type(), read)
        finally:
            if finished and connection.sock:
                self._idle.append(connection)
            else:
                connection.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _send(self, connection: http.client.HTTPConnection, request: Request) -> http.client.HTTPResponse:
        try:
            connection.sock.settimeout(request.timeout)
            # A server that refuses a large body hangs up early, and its answer says why.
            with suppress(BrokenPipeError, ConnectionResetError):
                headers = request.headers | self._headers
                connection.request(request.method, self._root + request.target, request.body, headers)
            return connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise unreachable(self._url, self._proxy, error, sent=True) from None

    def _connection(self, timeout: float) -> http.client.HTTPConnection:
        with suppress(IndexError):
            while True:
                connection, watch = self._idle.pop(), select.poll()
                watch.register(connection.sock, select.POLLIN)
                if not watch.poll(0):  # An idle connection has something to read only once it is closed.
                    return connection
                connection.close()
        kind = http.client.HTTPSConnection if self._parts.scheme == "https" else http.client.HTTPConnection
        place = self._proxy.place if self._proxy else self._parts.netloc
        connection = kind(place, timeout=min(timeout, CONNECT_SECONDS), blocksize=CHUNK_BYTES)
        if self._proxy and self._parts.scheme == "https":
            connection.set_tunnel(self._parts.netloc, headers=self._proxy.headers)
        try:
            connection.connect()
        except (OSError, http.client.HTTPException) as error:
            raise unreachable(self._url, self._proxy, error, sent=False) from None
        return connection
