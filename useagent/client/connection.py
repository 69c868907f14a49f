"""Requests to one server: authentication, problems as exceptions, and trying again where that is safe."""

import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import quote, urlencode

from useagent.client.errors import ApiError, Unreachable, UseAgentError
from useagent.client.transport import Reply, Request, Transport

API = "/api/v1"
SILENCE_SECONDS = 30  # Three of a stream's pings.
#: A write that may have arrived is worth waiting out a restart for, however hurried the caller is.
UNSURE_SECONDS = 60


class RequestOptions(TypedDict, total=False):
    #: Added to the query. None is left out, a list is joined by commas, and a dict is sent as JSON.
    params: dict[str, Any] | None
    #: A raw body, in place of JSON. A path is streamed from its file.
    content: bytes | Path
    headers: dict[str, str]
    #: The `Idempotency-Key`.
    key: str | None
    #: Whether a POST that has no key may be sent twice.
    repeatable: bool
    #: Seconds for which to keep trying while the server is away.
    patience: float
    #: Seconds for which the server may be silent.
    timeout: float


class Outage:
    """Paces the tries made while the server is away, and gives up once it has been away for too long."""

    def __init__(self, transport: Transport, patience: float) -> None:
        self._transport, self.patience = transport, patience
        self.since: float | None = None

    async def bear(self, error: UseAgentError) -> None:
        self.since = self.since or time.monotonic()
        away = time.monotonic() - self.since
        if away >= self.patience:
            raise error
        await self._transport.sleep(min(0.05 + away / 4, 1, self.patience - away))


def is_passing(error: UseAgentError, *, reading: bool = True) -> bool:
    if not isinstance(error, ApiError):
        return isinstance(error, Unreachable)
    from_a_proxy = error.code == "not_useagent" and error.status in (429, 502, 503, 504)
    return from_a_proxy or error.code == "database_unavailable" or (reading and error.status in (429, 500))


class Connection:
    def __init__(self, url: str, api_key: str, transport: Transport, patience: float) -> None:
        self.url, self._api_key, self.transport, self.patience = url, api_key, transport, patience

    async def request(self, method: str, path: str, body: Any, options: RequestOptions) -> Any:
        method, key = method.upper(), options.get("key")
        repeatable = method not in ("POST", "PATCH") or key or options.get("repeatable")
        outage, sent = Outage(self.transport, options.get("patience", self.patience)), False
        while True:
            try:
                async with self.open(method, path, body, options) as reply:
                    data = await _read_all(reply)
                return json.loads(data) if data and reply.content_type == "application/json" else data or None
            except (Unreachable, ApiError) as error:
                sent = sent or getattr(error, "sent", True)
                if isinstance(error, Unreachable):
                    error.sent, error.key = sent, key
                if not is_passing(error, reading=method == "GET") or (sent and not repeatable):
                    raise
                if sent and key and "patience" not in options:
                    outage.patience = max(outage.patience, UNSURE_SECONDS)
                await outage.bear(error)

    @asynccontextmanager
    async def open(self, method: str, path: str, body: Any, options: RequestOptions) -> AsyncIterator[Reply]:
        """One try. Any answer but a success is raised."""
        headers = {"Authorization": f"Bearer {self._api_key}", "User-Agent": "useagent-python"}
        content = options.get("content")
        if body is not None:
            content, headers["Content-Type"] = _encode(body), "application/json"
        if isinstance(content, Path):
            headers["Content-Length"] = str(content.stat().st_size)
        if (key := options.get("key")) is not None:
            headers["Idempotency-Key"] = _header_text(key)
        headers |= options.get("headers", {})
        target, timeout = _target(path, options.get("params")), options.get("timeout", SILENCE_SECONDS)
        with content.open("rb") if isinstance(content, Path) else nullcontext(content) as source:
            async with self.transport.open(Request(method, target, headers, source, timeout)) as reply:
                if reply.status >= 300:
                    raise self._refusal(reply, await _read_all(reply))
                yield reply

    async def follow(
        self, path: str, params: Callable[[], dict[str, Any]], patience: float, on_outage: Callable[[bool], object]
    ) -> AsyncGenerator[bytes]:
        """The whole lines of a stream, which is opened again with fresh `params` each time it breaks."""
        outage = Outage(self.transport, patience)
        while True:
            try:
                async with self.open("GET", path, None, {"params": params()}) as reply:
                    if outage.since:
                        on_outage(False)
                    outage.since, unread = None, b""
                    while part := await reply.read():
                        *lines, unread = (unread + part).split(b"\n")
                        for line in lines:
                            yield line
                raise Unreachable(f"The server at {self.url} ended the stream.")
            except (Unreachable, ApiError) as error:
                if not is_passing(error):
                    raise
                if not outage.since:
                    on_outage(True)
                await outage.bear(error)

    def _refusal(self, reply: Reply, data: bytes) -> ApiError:
        if reply.content_type == "application/problem+json" and b'"code"' in data:
            return ApiError(reply.status, json.loads(data))
        if reply.status == 407:
            return ApiError(407, {"code": "proxy_refused", "detail": "The proxy wants a login in HTTP_PROXY."})
        detail = f"{self.url} answered with HTTP {reply.status}, and not as UseAgent does. Check the address."
        return ApiError(reply.status, {"code": "not_useagent", "detail": detail})


async def _read_all(reply: Reply) -> bytes:
    parts = []
    while part := await reply.read():
        parts.append(part)
    return b"".join(parts)


def _encode(body: Any) -> bytes:
    try:
        return json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise UseAgentError("The request holds text that is not valid Unicode.") from None
    except (TypeError, ValueError) as error:
        raise UseAgentError(f"The request cannot be sent as JSON: {error}.") from None


def _header_text(text: str) -> str:
    return text if text.isascii() and text.isprintable() else quote(text, errors="surrogateescape")


def _target(path: str, params: dict[str, Any] | None) -> str:
    """Of a whole URL, such as a page's `next`, only the path is used: the key never goes to another host."""
    if path.startswith(("http://", "https://")):
        path = path.partition(API)[2]
    path = quote(path if path.startswith("/conductor/") else f"{API}/{path.lstrip('/')}", safe="/?&=%,:+")
    query = {name: _query_text(value) for name, value in (params or {}).items() if value is not None}
    return f"{path}{'&' if '?' in path else '?'}{urlencode(query, errors='replace')}" if query else path


def _query_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return json.dumps(value) if isinstance(value, dict | bool) else str(value)
