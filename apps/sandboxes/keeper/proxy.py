"""The sandbox's way out: an HTTP proxy that reaches only allowed hosts. It never looks inside TLS."""

import asyncio
import socket
import time
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from apps.core.addresses import Guard, PrivateAddress, endpoint, join_host
from apps.sandboxes.keeper.features.network import Network
from apps.sandboxes.keeper.host_rules import allows
from apps.sandboxes.keeper.proxy_wire import Peer, Refused, dial, relay, splice
from apps.sandboxes.keeper.turn import Turn

MAX_CONNECTIONS = 256
MAX_WARNINGS = 100
HEAD_SECONDS = 30
#: How long to wait for the backend's list: with an older one in hand, and with none.
REFRESH_SECONDS, FIRST_SECONDS = 15, 120
#: In one turn. After that a change to the list still comes, unasked.
MAX_ASKS = 100


class Proxy:
    def __init__(self, network: Network) -> None:
        self._network, self._keeper = network, network.keeper
        #: Each connection, with where it goes once it has been admitted.
        self._open: dict[asyncio.Task[None], tuple[str, int] | None] = {}
        self._turn: Turn | None = None
        self._warned: set[str] = set()
        self._asking: asyncio.Task[None] | None = None
        self._asked_at, self._asks = 0.0, 0

    def accept(self, connection: socket.socket, target: tuple[str, int] | None) -> None:
        if len(self._open) >= MAX_CONNECTIONS:
            connection.close()
            return self._warn("too_many_connections", f"A sandbox may have {MAX_CONNECTIONS} connections open.")
        task = self._keeper.background(self._serve(connection, target))
        self._open[task] = None
        task.add_done_callback(self._open.pop)

    def review(self) -> None:
        """End the connections that would not be admitted now."""
        for task, target in self._open.items():
            if target and not (self._running() and self._allows(*target)):
                task.cancel()

    @property
    def _guard(self) -> Guard:
        return Guard(self._network.config["private"], "USEAGENT_SANDBOX_PRIVATE_HOSTS")

    async def _serve(self, connection: socket.socket, target: tuple[str, int] | None) -> None:
        client = Peer(*await asyncio.open_connection(sock=connection), h11.SERVER)
        with client, suppress(OSError, h11.ProtocolError):
            try:
                await (self._forward(client, *target) if target else self._answer(client))
            except Refused as refused:
                if not target:
                    await client.refuse(refused)
            await client.finish()

    async def _forward(self, client: Peer, host: str, port: int) -> None:
        await self._admit(host, port)
        with Peer(*await self._guard.open_connection(host, port), h11.CLIENT) as server:
            await splice(client, server)

    async def _answer(self, client: Peer) -> None:
        try:
            request = await asyncio.wait_for(client.next(), HEAD_SECONDS)
        except h11.RemoteProtocolError as error:
            raise Refused(error.error_status_hint, "This is not an HTTP request, or its head is too long.") from None
        if not isinstance(request, h11.Request):
            return
        tunnel, url = request.method == b"CONNECT", request.target.decode()
        try:
            if not tunnel and urlsplit(url).scheme != "http":
                raise ValueError("This is a proxy: it takes CONNECT, or a whole http:// URL.")
            host, port = endpoint(url)
        except ValueError as error:
            raise Refused(400, str(error)) from None
        # Before any look-up, since a name sent to DNS is itself a way out.
        await self._admit(host, port)
        try:
            server = await dial(self._guard, host, port, tunnel=tunnel)
        except PrivateAddress as error:
            raise self._refusal(403, "host_private", str(error), host, port) from None
        except (OSError, ValueError, h11.ProtocolError) as error:
            message = f"{join_host(host, port)} could not be reached: {str(error) or 'it did not answer in time'}"
            raise self._refusal(502, "host_unreachable", message, host, port) from None
        with server:
            if tunnel:
                await client.send(h11.Response(status_code=200, headers=[], reason=b"Connection established"))
                await splice(client, server)
            else:
                await relay(client, server, request, join_host(host, None if port == 80 else port))

    async def _admit(self, host: str, port: int) -> None:
        if (turn := self._running()) and not self._network.is_open and (host, port) not in self._guard.listed:
            await self._refresh(turn, missed=not self._allows(host, port))
        if not self._running():
            raise Refused(403, "The network is open only during a run.")
        if not self._allows(host, port):
            raise self._why_not(host, port)
        self._open[asyncio.current_task()] = (host, port)  # type: ignore[index]

    def _why_not(self, host: str, port: int) -> Refused:
        with suppress(ValueError):
            if host == "localhost" or not self._guard.permits(host, port):
                return self._refusal(403, "host_private", str(self._guard.refusal(host, port)), host, port)
        if self._network.rules is None:
            message = f"{host} was not reached, because the backend was away and the allow-list is not known here."
            return self._refusal(503, "host_unreachable", message, host, port)
        fix = f"useagent hosts allow {host} --thread {self._network.config['thread']}"
        return self._refusal(
            403, "host_not_allowed", f"{host} is not on the allow-list. To allow it: {fix}", host, port
        )

    def _allows(self, host: str, port: int) -> bool:
        listed = (host, port) in self._guard.listed
        return self._network.is_open or listed or allows(self._network.rules or (), host, port)

    def _running(self) -> Turn | None:
        turn = self._keeper.turn
        if turn is not self._turn:
            self._turn, self._asking, self._asks, self._warned = turn, None, 0, set()
        return turn if turn and not turn.stopping else None

    async def _refresh(self, turn: Turn, *, missed: bool) -> None:
        """Ask at a turn's first connection and before a refusal. If the backend is away, the last list holds."""
        if not self._asking or (missed and self._asking.done() and self._asks < MAX_ASKS):
            self._asking, self._asked_at = self._keeper.background(self._ask(turn)), time.monotonic()
            self._asks += 1
        asking, deadline = self._asking, self._asked_at + REFRESH_SECONDS
        if self._network.rules is None:
            await asyncio.wait([asking], timeout=FIRST_SECONDS)
        while not asking.done() and self._keeper.uplink.linked and time.monotonic() < deadline:
            await asyncio.wait([asking], timeout=0.1)

    async def _ask(self, turn: Turn) -> None:
        if "result" in (answer := await turn.call_aside("_hosts", {})):
            self._network.obey(turn, {"rules": answer["result"]})

    def _refusal(self, status: int, code: str, message: str, host: str, port: int) -> Refused:
        self._warn(code, message, host=host, port=port)
        return Refused(status, message)

    def _warn(self, code: str, message: str, **data: object) -> None:
        if (turn := self._running()) and message not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(message)
            turn.warn(code, message, **data)
