"""All that we change in Daphne: back-pressure, a body limit, bodies read as needed, and a drain on SIGTERM."""

import asyncio
import gc
import io
import logging
import re
import signal
import socket
import time
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import IO, Any

import msgspec
from autobahn.exception import Disconnected
from autobahn.websocket.protocol import PreparedMessage
from daphne import http_protocol, server
from django.conf import settings
from twisted.web.http import HTTPChannel

from apps.core.asgi import UPLOAD_PATHS
from apps.core.background import Service, keep_running
from apps.core.problems import CONTENT_TYPE
from apps.core.rest import too_large
from apps.core.wakeups import hub
from useagent.config import BACKLOG
from useagent.server.transport import Transport

CHUNK_BYTES = 256 * 1024
GARBAGE_BYTES = 32 * 2**20
DRAIN_SECONDS = 120
#: A relieved process (SIGHUP) stays until no request has come for this long. A client that keeps its connection open
#: has by then been told to use a new one, or has let it expire.
LINGER_SECONDS = 6
#: A refused body is read and dropped up to this much, so that its sender gets to read the answer.
DISCARDED_BYTES = 64 * 2**20
log = logging.getLogger(__name__)


class Request(http_protocol.WebRequest):
    content: IO[bytes]
    body: IO[bytes] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Twisted would read every form into memory, though only Django looks at it.
        super().__init__(*args, **{**kwargs, "parsePOSTFormSubmission": False})
        self._size, self._limit = 0, settings.MAX_REQUEST_BYTES
        self._refused = False

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        path, may_be_large = self.channel._path.decode("latin-1"), length is None or length > self._limit
        if may_be_large and any(re.match(pattern, path) for pattern in UPLOAD_PATHS):
            # An upload may come as a form, whose wrapping is not part of the file.
            self._limit = settings.MAX_UPLOAD_BYTES + 4096
        if (length or 0) > self._limit:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > self._limit and not self._refused:
            self._refuse()
        if not self._refused:
            super().handleContentChunk(data)
        elif self._size > self._limit + DISCARDED_BYTES:
            self.channel.transport.abortConnection()

    def process(self) -> Any:
        if self._refused:
            return self.channel.transport.loseConnection()
        if self._size:
            # Django takes a body with no length, as a chunked one has, to be empty.
            self.requestHeaders.setRawHeaders(b"content-length", [str(self._size).encode()])
            self.requestHeaders.removeHeader(b"transfer-encoding")
        if self._size > CHUNK_BYTES:
            self.body, self.content = self.content, io.BytesIO()
        return super().process()

    def _refuse(self) -> None:
        self._refused = True
        stated = settings.MAX_REQUEST_BYTES if self._limit == settings.MAX_REQUEST_BYTES else settings.MAX_UPLOAD_BYTES
        body = msgspec.json.encode(too_large(stated).body())
        head = f"HTTP/1.1 413 Content Too Large\r\nContent-Type: {CONTENT_TYPE}\r\nContent-Length: {len(body)}\r\n"
        self.channel.transport.write(f"{head}Connection: close\r\n\r\n".encode() + body)
        self.requestHeaders.removeHeader(b"expect")


class Server(server.Server):
    def __init__(self, application: Any, descriptor: int, services: Sequence[Service]) -> None:
        self._listener = socket.socket(fileno=descriptor)
        self._services, self._tasks = services, set[asyncio.Task[None]]()
        self._draining, self._asked_at, self._garbage = False, 0.0, 0
        super().__init__(
            application,
            endpoints=["the supervisor's socket"],
            signal_handlers=False,
            request_buffer_size=CHUNK_BYTES + 1,
            websocket_timeout=-1,
            websocket_max_message_size=2 * 2**20,
            websocket_max_frame_size=2 * 2**20,
            ready_callable=self._begin,
        )
        self.endpoints: list[str] = []

    def _begin(self) -> None:
        loop = server.twisted_loop
        self._port = loop.run_until_complete(loop.create_server(self._connect, sock=self._listener, backlog=BACKLOG))
        self._tasks.update(loop.create_task(keep_running(each)) for each in self._services)
        for number, linger in ((signal.SIGTERM, 0), (signal.SIGHUP, LINGER_SECONDS)):
            loop.add_signal_handler(number, lambda pause: self._tasks.add(loop.create_task(self._drain(pause))), linger)

    def _connect(self) -> Transport:
        self._asked_at = time.monotonic()  # A drain must wait for its first request.
        channel = HTTPChannel()
        channel.factory, channel.requestFactory, channel.timeOut = self.http_factory, Request, self.http_factory.timeOut
        return Transport(channel)

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> asyncio.Queue[Any]:
        queue: asyncio.Queue[Any] = asyncio.Queue()
        body = getattr(protocol, "body", None)
        self._asked_at = time.monotonic()
        scope["asgi"] = {"version": "3.0"}
        receive = _from_file(body, queue) if body else queue.get
        running = self._serve(protocol, scope, receive)
        self.connections[protocol]["application_instance"] = server.twisted_loop.create_task(running)
        return queue

    async def _serve(self, protocol: Any, scope: dict[str, Any], receive: Any) -> None:
        await self.application(scope, receive, partial(self.handle_reply, protocol))
        # Daphne would keep it for up to a second, and memory that is reused at once is still in the CPU's cache.
        if isinstance(protocol, Request) and protocol.finished:
            del self.connections[protocol]

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        """Returns only when the client has taken most of what was sent, so a slow one holds up only its sender."""
        if self._draining and message["type"] == "http.response.start" and protocol.channel:
            protocol.channel.persistent = False
            protocol.setHeader(b"connection", b"close")
        try:
            if message.get("text") and protocol.state == protocol.STATE_OPEN:
                protocol.transport.write_now(_frame(message["text"]))
            else:
                await super().handle_reply(protocol, message)
        except Exception as error:
            if isinstance(protocol, Request):
                raise
            # A websocket that broke before Daphne noticed. Its peer resumes, and its handler hears of the end.
            log.log(logging.INFO if isinstance(error, Disconnected) else logging.WARNING, "A socket broke: %r", error)
            if protocol.transport:
                protocol.transport.abortConnection()
            return await asyncio.sleep(0.01)
        self._count_garbage(len(message.get("body", b"")))
        streaming = message["type"] == "websocket.send" or message.get("more_body")
        if streaming and protocol.transport and protocol.transport.backed_up:
            await asyncio.shield(protocol.transport.backed_up)

    def _count_garbage(self, size: int) -> None:
        """Django's requests and responses are cycles, and the collector counts objects, whatever their size."""
        self._garbage += size
        if self._garbage > GARBAGE_BYTES:
            self._garbage = 0
            gc.collect()

    async def _drain(self, linger: float) -> None:
        """Take no more connections, and let requests in flight finish. Streams resume by cursor elsewhere."""
        self._draining = True
        self._port.close()
        hub.close()
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline and (self._end_streams() or time.monotonic() - self._asked_at < linger):
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.02)  # For the last answers to be written.
        server.reactor.crash()

    def _end_streams(self) -> bool:
        """Returns whether any ordinary request is still in flight."""
        in_flight = False
        for protocol, details in list(self.connections.items()):
            if "disconnected" in details or not protocol.transport:
                continue
            if not isinstance(protocol, Request):
                protocol.transport.loseConnection()
            elif protocol.responseHeaders.getRawHeaders(b"content-type") == [b"text/event-stream"]:
                protocol.finish()
            else:
                in_flight, self._asked_at = True, time.monotonic()
        return in_flight


@lru_cache(8)
def _frame(text: str) -> bytes:
    """The viewers of a thread all get the same text, so it is framed once."""
    return PreparedMessage(text.encode(), isBinary=False, applyMask=False, doNotCompress=True).payloadHybi


def _from_file(body: IO[bytes], queue: asyncio.Queue[Any]) -> Any:
    body.seek(0)

    async def receive() -> dict[str, Any]:
        if body.closed:
            return await queue.get()
        if chunk := body.read(CHUNK_BYTES):
            await asyncio.sleep(0)
            return {"type": "http.request", "body": chunk, "more_body": True}
        body.close()
        return await queue.get()  # Daphne's own message for the empty body that it was left with.

    return receive
