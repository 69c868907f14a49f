"""The address guard, for every connection to a host that a user or an agent chose. It loads no Django.

A name is checked after it is resolved, and the connection goes to the address that was checked, so a second
answer from DNS changes nothing.
"""

import asyncio
import os
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

CONNECT_SECONDS = 10
PORTS = {"http": 80, "https": 443}
_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_-]+)*")
_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
# Python calls these global: protocol assignments, 6to4 relays, and Azure's host service.
_ALSO_PRIVATE = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32")))


class PrivateAddress(OSError):
    """The message names the host, and the setting that would allow it."""


def is_public(address: str) -> bool:
    found = ip_address(address)
    if isinstance(found, IPv6Address):
        inner = IPv4Address(found.packed[-4:]) if found in _NAT64 else found.ipv4_mapped or found.sixtofour
        return is_public(str(inner)) if inner else found in _UNICAST and found.is_global
    return found.is_global and not found.is_multicast and not any(found in each for each in _ALSO_PRIVATE)


def clean_host(host: str) -> str:
    """The one spelling of a name or an address. Raises `ValueError` if it is neither."""
    with suppress(ValueError):
        return str(ip_address(host.strip("[]").replace("%", "!")))  # A zone is free text, so it is refused.
    with suppress(UnicodeError):
        name = host.removesuffix(".").encode("idna").decode().lower()
        if len(name) <= 253 and _NAME.fullmatch(name):
            return name
    raise ValueError(f"{host[:100]!r} is not a host name or an address.")


def split_host(text: str) -> tuple[str, int | None]:
    """The clean host and the port, if there is one, of `host`, `host:port` or a URL. Raises `ValueError`."""
    text = text.strip()
    with suppress(ValueError):
        return clean_host(text), None
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        if parts.port != 0:
            return clean_host(parts.hostname or ""), parts.port
    except ValueError:
        pass
    raise ValueError(f"{text[:100]!r} is not a host, a host:port or a URL.")


def join_host(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def endpoint(url: str) -> tuple[str, int]:
    """Where a URL, or a `host:port`, connects to. Raises `ValueError`."""
    host, port = split_host(url)
    if port := port or PORTS.get(url.strip().partition("://")[0].lower()):
        return host, port
    raise ValueError(f"{url.strip()[:100]!r} needs a port, as in {join_host(host, 443)}.")


def private_hosts(setting: str) -> list[str]:
    """The `host:port`s in one of the operator's `USEAGENT_*_PRIVATE_HOSTS` variables."""
    try:
        return [join_host(*endpoint(entry)) for entry in re.findall(r"[^\s,;]+", os.environ.get(setting, ""))]
    except ValueError as error:
        from useagent.config import SetupError  # Here, because the keeper never needs it.

        raise SetupError(f"{setting}: {error}") from None


def upstream_proxy(scheme: str, host: str, port: int) -> str | None:
    """The proxy that `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` choose for this host."""
    proxies = getproxies_environment()
    if not (proxy := proxies.get(scheme)) or proxy_bypass_environment(join_host(host, port), proxies):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _look_up(host: str, port: int) -> list[str]:
    # RFC 6761: these two domains are answered here, and never sent to DNS.
    match host.rpartition(".")[2]:
        case "localhost":
            return ["127.0.0.1", "::1"]
        case "invalid":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return list(dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)))


class Guard:
    """Lets through public addresses, and the private `host:port`s that the operator has listed in `setting`."""

    def __init__(self, listed: Iterable[str], setting: str) -> None:
        self.listed = {endpoint(entry) for entry in listed}
        self._setting = setting

    def permits(self, address: str, port: int) -> bool:
        return (address, port) in self.listed or is_public(address)

    def refusal(self, host: str, port: int) -> PrivateAddress:
        fix = f"An operator can allow it by adding {join_host(host, port)} to {self._setting}."
        return PrivateAddress(f"{host} is a loopback, private or link-local address. {fix}")

    def resolve(self, host: str, port: int) -> list[str]:
        """The addresses that may be dialled. Raises `PrivateAddress`, or `socket.gaierror` for an unknown name."""
        found = _look_up(host := clean_host(host), port)
        if permitted := [each for each in found if (host, port) in self.listed or self.permits(each, port)]:
            return permitted
        raise self.refusal(host, port)

    def proxy_for(self, scheme: str, host: str, port: int) -> str | None:
        """The upstream proxy to use, if any, once the host has been checked as far as it can be from here."""
        if proxy := upstream_proxy(scheme, host, port):
            with suppress(socket.gaierror):  # Behind a company's proxy, often only the proxy can resolve names.
                self.resolve(host, port)
        return proxy

    async def open_connection(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        *others, last = await asyncio.to_thread(self.resolve, host, port)
        for address in others[:3]:
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS / 3)
        return await asyncio.wait_for(asyncio.open_connection(last, port), CONNECT_SECONDS)
