"""The proxy's HTTP: dialling a host or the upstream proxy, tunnels, and one plain request to a connection."""

import asyncio
import base64
import ssl
from collections.abc import Coroutine
from functools import cache
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import h11

from apps.core.addresses import CONNECT_SECONDS, Guard, endpoint, join_host

CHUNK = 64 * 1024
FOR_ONE_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade", b"host"}
Headers = list[tuple[bytes, bytes]]
_trust = cache(ssl.create_default_context)


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Peer:
    """One side of a proxied connection. Leaving its block drops it."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, role: Any) -> None:
        self.reader, self.writer, self.http = reader, writer, h11.Connection(role, CHUNK)
        #: If it is the upstream proxy, the headers that it wants.
        self.upstream: Headers | None = None
        writer.transport.set_write_buffer_limits(0)  # So that nothing is left unsent when it is dropped.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.writer.transport.abort()

    async def next(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(CHUNK))
        return event

    async def send(self, *events: Any) -> None:
        for event in events:
            self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()

    async def refuse(self, refused: Refused) -> None:
        """The reason phrase is all that most programs show of a refused tunnel."""
        said = " ".join(str(refused).split()).encode("ascii", "replace")[:1000]
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(said) + 1)), ("Connection", "close")]
        await self.send(h11.Response(status_code=refused.status, headers=headers, reason=said))
        await self.send(h11.Data(said + b"\n"), h11.EndOfMessage())

    async def finish(self) -> None:
        """Closing with input unread would reset the connection, and could lose the answer."""
        self.writer.write_eof()
        async with asyncio.timeout(2):
            while await self.reader.read(CHUNK):
                pass


async def dial(guard: Guard, host: str, port: int, *, tunnel: bool) -> Peer:
    proxy = await asyncio.to_thread(guard.proxy_for, "https" if tunnel else "http", host, port)
    if not proxy:
        return Peer(*await guard.open_connection(host, port), h11.CLIENT)
    try:
        parts, place = urlsplit(proxy), endpoint(proxy)
        if parts.scheme not in ("http", "https"):
            raise ValueError
    except ValueError:  # Its own message would quote the URL, with the password.
        raise ValueError("the upstream proxy must be an http:// or https:// URL.") from None
    opening = asyncio.open_connection(*place, ssl=_trust() if parts.scheme == "https" else None)
    server = Peer(*await asyncio.wait_for(opening, CONNECT_SECONDS), h11.CLIENT)
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
    server.upstream = [(b"Proxy-Authorization", b"Basic " + login)] if parts.username else []
    if tunnel:
        try:
            await asyncio.wait_for(_tunnel(server, join_host(host, port)), 3 * CONNECT_SECONDS)
        except BaseException:
            server.writer.transport.abort()
            raise
    return server


async def _tunnel(server: Peer, place: str) -> None:
    headers = [(b"Host", place.encode()), *(server.upstream or [])]
    await server.send(h11.Request(method="CONNECT", target=place, headers=headers), h11.EndOfMessage())
    if (status := getattr(await server.next(), "status_code", 0)) // 100 != 2:
        raise ConnectionError(f"the upstream proxy answered {status}.")


async def splice(client: Peer, server: Peer) -> None:
    async def pour(source: Peer, sink: Peer) -> None:
        sink.writer.write(source.http.trailing_data[0])
        while data := await source.reader.read(CHUNK):
            sink.writer.write(data)
            await sink.writer.drain()
        if sink.writer.can_write_eof():
            sink.writer.write_eof()

    await _until_answered(pour(client, server), pour(server, client))


async def relay(client: Peer, server: Peer, request: h11.Request, host: str) -> None:
    """Exactly one request passes, so that a second cannot follow it to a host that nobody checked."""
    parts = urlsplit(request.target.decode())
    path = parts._replace(scheme="", netloc="", fragment="", path=parts.path or "/").geturl()
    target = path if server.upstream is None else f"http://{host}{path}"
    headers = [(b"Host", host.encode()), *_passed_on(request), *(server.upstream or [])]
    await server.send(h11.Request(method=request.method, target=target, headers=headers))
    await _until_answered(_pass_message(client, server), _pass_message(server, client))


async def _pass_message(source: Peer, sink: Peer) -> None:
    while not isinstance(event := await source.next(), h11.EndOfMessage):
        if isinstance(event, h11.Response):
            event = h11.Response(status_code=event.status_code, headers=_passed_on(event), reason=event.reason)
        await sink.send(event)
    await sink.send(h11.EndOfMessage())


def _passed_on(message: h11.Request | h11.Response) -> Headers:
    dropped = FOR_ONE_HOP | ({b"content-length"} if b"transfer-encoding" in dict(message.headers) else set())
    kept = [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
    return [*kept, (b"Connection", b"close")]


async def _until_answered(asking: Coroutine[Any, Any, None], answering: Coroutine[Any, Any, None]) -> None:
    """A server may answer before it has read everything, so it gets a moment to do so if sending fails."""
    ask, answer = tasks = asyncio.create_task(asking), asyncio.create_task(answering)
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([answer], timeout=2 if ask.done() and ask.exception() else None)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
