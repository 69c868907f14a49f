"""The address guard, for httpx: `httpx.Client(transport=GuardedTransport(guard))`."""

import ssl
from contextlib import suppress
from functools import cache

import httpx

from apps.core.addresses import PORTS, Guard, PrivateAddress

_trust = cache(ssl.create_default_context)


class GuardedTransport(httpx.BaseTransport):
    """Checks each request, and so each redirect. It raises `PrivateAddress`, besides httpx's own errors."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        # One pool for each name, since a connection's certificate was checked for that name alone.
        self._pools: dict[tuple[str, str | None], httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        if url.scheme not in PORTS:
            raise httpx.UnsupportedProtocol("The URL must start with http:// or https://.")
        host, port = url.raw_host.decode(), url.port or PORTS[url.scheme]
        try:
            proxy = self._guard.proxy_for(url.scheme, host, port)
            *others, last = [host] if proxy else self._guard.resolve(host, port)
        except PrivateAddress:
            raise
        except (OSError, ValueError) as error:
            raise httpx.ConnectError(f"{host}: {error}") from None
        if (host, proxy) not in self._pools:
            self._pools[host, proxy] = httpx.HTTPTransport(verify=_trust(), proxy=proxy)
        pool = self._pools[host, proxy]
        for address in others[:3]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return pool.handle_request(_pinned(request, address))
        return pool.handle_request(request if proxy else _pinned(request, last))

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()


def _pinned(request: httpx.Request, address: str) -> httpx.Request:
    extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
    url = request.url.copy_with(host=address)
    return httpx.Request(request.method, url, headers=request.headers, stream=request.stream, extensions=extensions)
