"""The address guard, for aiohttp."""

import asyncio
import socket
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from apps.core.addresses import Guard, endpoint


class Resolver(AbstractResolver):
    """aiohttp asks no resolver about a literal address, so pass `make_socket` as its `socket_factory` too."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._checked: set[tuple[str, int]] = set()

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        addresses = await asyncio.to_thread(self._guard.resolve, host, port)
        self._checked.update((address, port) for address in addresses)
        families = {address: socket.AF_INET6 if ":" in address else socket.AF_INET for address in addresses}
        return [
            ResolveResult(hostname=host, host=a, port=port, family=f, proto=0, flags=0) for a, f in families.items()
        ]

    def make_socket(self, info: Any) -> socket.socket:
        address, port = info[4][:2]
        if (address, port) not in self._checked and not self._guard.permits(address, port):
            raise self._guard.refusal(address, port)
        return socket.socket(*info[:3])

    async def close(self) -> None:
        """It holds nothing open."""


async def session(guard: Guard, url: str, **options: Any) -> aiohttp.ClientSession:
    """A session for requests to this URL's host. Make them with `allow_redirects=False`.

    It raises `PrivateAddress` at once. Should DNS change its answer, a request raises `ClientConnectorError`.
    """
    host, port = endpoint(url)
    if proxy := await asyncio.to_thread(guard.proxy_for, url.partition(":")[0].lower(), host, port):
        return aiohttp.ClientSession(proxy=proxy, **options)
    resolver = Resolver(guard)
    await resolver.resolve(host, port)
    connector = aiohttp.TCPConnector(resolver=resolver, socket_factory=resolver.make_socket)
    return aiohttp.ClientSession(connector=connector, **options)
