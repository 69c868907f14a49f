"""The backend's end of a keeper's link. Any fault closes it: the keeper dials again, and both ends start afresh."""

import asyncio
import logging
from contextlib import suppress
from uuid import UUID

from django.db import InterfaceError, OperationalError

from apps.core.asgi import Receive, Scope, Send, Socket, bearer, header
from apps.core.background import first_of, in_database, service
from apps.core.wakeups import hub
from apps.events.log import writer
from apps.runs.ingest import Delivery, Gap, ingest
from apps.runs.models import Run, Status
from apps.sandboxes import instructions, lifecycle, reconcile, replicas
from apps.sandboxes.keeper import wire
from apps.sandboxes.models import Sandbox

POLL_SECONDS = 5
RENEW_SECONDS = 2
MAX_IN_FLIGHT = 16

_heard: set[UUID] = set()
log = logging.getLogger(__name__)


async def keeper_socket(scope: Scope, receive: Receive, send: Send) -> None:
    socket = Socket(receive, send)
    with suppress(OperationalError, InterfaceError):
        sandbox = await in_database(lifecycle.attach, bearer(header(scope, b"authorization")) or "")
        await socket.accept()
        if sandbox:
            await Link(socket, sandbox).serve()
        else:
            # Said in a message, because a keeper must not kill its sandbox over some proxy's 403.
            await socket.send_bytes(*wire.split({"type": "refused"}))
    await socket.close()


class Link:
    def __init__(self, socket: Socket, sandbox: Sandbox) -> None:
        self._socket, self._sandbox = socket, sandbox
        self._sending = asyncio.Lock()
        self._commits: asyncio.Queue[tuple[Delivery, asyncio.Future[None]]] = asyncio.Queue(MAX_IN_FLIGHT)
        self._prompted: UUID | None = None

    async def serve(self) -> None:
        try:
            await first_of(self._listen(), self._acknowledge(), self._instruct())
        except (Gap, ValueError, LookupError, TypeError) as error:
            log.warning("A link starts again after: %r", error, extra=self._sandbox.log_fields)
        finally:
            while not self._commits.empty():
                self._commits.get_nowait()[1].cancel()
        await in_database(lifecycle.detach, self._sandbox)

    async def _send(self, message: wire.Message) -> None:
        async with self._sending:
            for part in wire.split(message):
                await self._socket.send_bytes(part)

    async def _listen(self) -> None:
        joiner, sandbox = wire.Joiner(), self._sandbox
        async for part in self._socket.incoming():
            _heard.add(sandbox.link_id or sandbox.id)
            match joiner.add(part):
                case {"type": "frames", "run": run_id, "first": int(first)}, body:
                    lines = body.decode(errors="replace").replace("\0", "\ufffd").split("\n")
                    delivery = Delivery(sandbox.id, sandbox.thread_id, UUID(run_id), first, lines)
                    stored = writer.submit(ingest, delivery, thread_id=sandbox.thread_id, size=len(body))
                    await self._commits.put((delivery, stored))
                case {"type": "hello", "holds": holds}, _:
                    found = await in_database(self._stored, holds) if holds else {}
                    await self._send({"type": "welcome", "stored": found, "peers": replicas.peers(sandbox.machine)})
                case {"type": "beat"}, _:
                    await self._send({"type": "beat", "peers": replicas.peers(sandbox.machine)})
                case {"type": "drained" | "stopped"}, _:
                    await in_database(reconcile.let_go, sandbox)

    def _stored(self, holds: list[str]) -> dict[str, int | None]:
        """For each run, its last stored frame, or None if it takes no more."""
        running = Run.objects.filter(id__in=holds, sandbox_id=self._sandbox.id, status=Status.RUNNING)
        return dict.fromkeys(holds) | {str(id): last for id, last in running.values_list("id", "watermark")}

    async def _acknowledge(self) -> None:
        while True:
            delivery, stored = await self._commits.get()
            await stored
            through = delivery.first + len(delivery.lines) - 1
            await self._send({"type": "ack", "run": str(delivery.run_id), "through": through})

    async def _instruct(self) -> None:
        with hub.alarm(f"sandbox:{self._sandbox.id}") as alarm:
            started: Run | None = None
            while True:
                if started:
                    messages = [await in_database(instructions.opening, started)]
                else:
                    messages = await in_database(instructions.due, self._sandbox, self._prompted)
                for message in messages:
                    await self._send(message)
                    if message["type"] == "refused":
                        return
                    if message["type"] == "prompt":
                        self._prompted = UUID(message["run"])
                started = await alarm.wait(POLL_SECONDS)


@service
async def renew_links() -> None:
    while True:
        await asyncio.sleep(RENEW_SECONDS)
        if heard := list(_heard):
            _heard.clear()
            await in_database(lifecycle.renew, heard)
