"""HTTP for `AsyncClient`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from useagent.client.proxies import proxy_for
from useagent.client.transport import CONNECT_SECONDS, Reply, Request, unreachable

NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class AsyncTransport:
    def __init__(self, url: str) -> None:
        self._url, self._proxy = url, proxy_for(url)
        self._session: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Reply]:
        # With a cap on connections, a batch of long polls would hold up every other call.
        self._session = self._session or aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        timeout = aiohttp.ClientTimeout(sock_connect=min(request.timeout, CONNECT_SECONDS), sock_read=request.timeout)
        login, tunnel = self._proxy.headers if self._proxy else {}, self._url.startswith("https:")
        try:
            async with self._session.request(
                request.method,
                self._url + request.target,
                headers=request.headers if tunnel else request.headers | login,
                proxy=f"http://{self._proxy.place}" if self._proxy else None,
                proxy_headers=login if tunnel else None,
                data=request.body,
                timeout=timeout,
                allow_redirects=False,
            ) as response:
                yield Reply(response.status, response.content_type, response.content.readany)
        except aiohttp.ClientError as error:
            sent = not isinstance(error, NEVER_SENT)
            raise unreachable(self._url, self._proxy, error, sent=sent) from None

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
