"""HTTP for `AsyncClient`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from useagent.client.transport import CONNECT_SECONDS, Reply, Request, unreachable


class AsyncTransport:
    def __init__(self, url: str) -> None:
        self._url = url
        self._session: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Reply]:
        # With a cap on connections, a batch of long polls would hold up every other call.
        self._session = self._session or aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        timeout = aiohttp.ClientTimeout(sock_connect=min(request.timeout, CONNECT_SECONDS), sock_read=request.timeout)
        try:
            async with self._session.request(
                request.method,
                self._url + request.target,
                headers=request.headers,
                data=request.body,
                timeout=timeout,
                allow_redirects=False,
            ) as response:
                yield Reply(response.status, response.content_type, response.content.readany)
        except aiohttp.ClientError as error:
            sent = not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise unreachable(self._url, error, sent=sent) from None

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
