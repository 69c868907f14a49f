"""Helpers for the few endpoints that are served ahead of Django's request handling."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import msgspec

from apps.core.hooks import Hook
from apps.core.problems import CONTENT_TYPE, Problem

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Endpoint = Callable[[Scope, Receive, Send], Awaitable[None]]

#: Paths, as regular expressions, whose bodies may be as large as an upload. Apps add theirs when imported.
UPLOAD_PATHS: list[str] = []
#: Returns the endpoint that serves an HTTP request ahead of Django, if it has one.
shortcut: Hook[Callable[[Scope], Endpoint | None]] = Hook()


def header(scope: Scope, name: bytes) -> str | None:
    for key, value in scope["headers"]:
        if key == name:
            return value.decode("latin-1")
    return None


def bearer(authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def read_body(receive: Receive) -> bytes:
    parts = []
    while True:
        message = await receive()
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts)


async def send_json(send: Send, status: int, value: Any, headers: dict[str, str] | None = None) -> None:
    body = msgspec.json.encode(value)
    named = {"Content-Type": "application/json", "Content-Length": str(len(body)), **(headers or {})}
    encoded = [(name.encode(), text.encode()) for name, text in named.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": body})


async def send_problem(send: Send, problem: Problem) -> None:
    await send_json(send, problem.status, problem.body(), {"Content-Type": CONTENT_TYPE, **problem.headers()})


class Socket:
    """A websocket. Channels' consumers cost a thread hop for each message, which streams cannot afford."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send

    async def accept(self) -> None:
        await self._send({"type": "websocket.accept"})

    async def close(self, code: int = 1000) -> None:
        """Before `accept`, this refuses the handshake with a 403."""
        await self._send({"type": "websocket.close", "code": code})

    async def send_text(self, text: str) -> None:
        await self._send({"type": "websocket.send", "text": text})

    async def send_bytes(self, data: bytes) -> None:
        await self._send({"type": "websocket.send", "bytes": data})

    async def incoming(self) -> AsyncIterator[bytes]:
        """Binary messages, until the other side has gone."""
        while (message := await self._receive())["type"] != "websocket.disconnect":
            if message.get("bytes"):
                yield message["bytes"]

    async def closed(self) -> None:
        async for _ in self.incoming():
            pass
