"""The keeper's end of the link. It dials until it gets through, sends the journals, and passes on instructions."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from apps.sandboxes.keeper import wire
from apps.sandboxes.keeper.config import Config
from apps.sandboxes.keeper.journal import Journal

BEAT_SECONDS = 2
DEAF_SECONDS = 10  # The backend answers every beat, so this much silence means a frozen connection.
REDIAL_SECONDS = 0.2
WINDOW = 2  # Messages in flight. While they are, later frames gather and share the next commit.


class Uplink:
    def __init__(self, config: Config, obey: Callable[[wire.Message], None]) -> None:
        self._config, self._obey = config, obey
        self._folder = Path(config.folder, "journal")
        self._journals = {path.name: Journal(path) for path in sorted(self._folder.iterdir())}
        self._notes: dict[str, None] = {}
        self._news = asyncio.Event()
        self._held: Journal | None = None
        self._next_beat: asyncio.TimerHandle | None = None
        self.heard_at = time.monotonic()
        self.linked = False

    @property
    def away(self) -> bool:
        return time.monotonic() - self.heard_at > BEAT_SECONDS + 1

    def open_journal(self, run_id: str, *, hold: float) -> Journal:
        """Its frames wait for `hold` seconds or for its seal, so that a short run costs one commit."""
        journal = self._journals[run_id] = self._held = Journal(self._folder / run_id)
        asyncio.get_running_loop().call_later(hold, self.release, journal)
        return journal

    def release(self, journal: Journal) -> None:
        if self._held is journal:
            self._held = None
            self.nudge()

    def written(self, journal: Journal) -> None:
        if self._held is not journal:
            self.nudge()

    def nudge(self) -> None:
        self._news.set()

    def note(self, kind: str) -> None:
        """Send a message that need not survive a lost connection."""
        self._notes[kind] = None
        self.nudge()

    async def serve(self) -> None:
        headers = {"Authorization": f"Bearer {self._config.token}"}
        while True:
            address = self._config.url.replace("http", "ws", 1) + "/keeper/link"
            with suppress(OSError, WebSocketException, ValueError):
                dialling = connect(
                    address, additional_headers=headers, proxy=None, compression=None, ping_interval=None
                )
                socket, self.linked = await dialling, True
                try:
                    await self._converse(socket)
                finally:
                    self.linked = False
                    socket.transport.abort()
            self._config.move_on()
            await asyncio.sleep(REDIAL_SECONDS / (1 + len(self._config.peers)))

    async def _converse(self, socket: ClientConnection) -> None:
        with suppress(WebSocketException):  # A refusal and the close may be here already, and must still be read.
            await _send(socket, {"type": "hello", "holds": list(self._journals)})
        joiner, sender = wire.Joiner(), None
        try:
            while True:
                async with asyncio.timeout(DEAF_SECONDS):
                    part = await socket.recv(decode=False)
                self.heard_at = time.monotonic()
                if not (whole := joiner.add(part)):
                    continue
                message = whole[0]
                self._config.peers = message.get("peers", self._config.peers)
                if message["type"] == "welcome":
                    for run_id, stored in message["stored"].items():
                        self._journals[run_id].resume(self._journals[run_id].end.number if stored is None else stored)
                    sender = asyncio.create_task(self._keep_sending(socket))
                elif message["type"] == "ack":
                    self._journals[message["run"]].acknowledge(message["through"])
                    self.nudge()
                else:
                    self._obey(message)
        finally:
            if sender:
                sender.cancel()

    async def _keep_sending(self, socket: ClientConnection) -> None:
        self._beat()
        with suppress(WebSocketException):
            while True:
                self._news.clear()
                for journal in list(self._journals.values()):
                    if journal.settled:
                        self._journals.pop(journal.run_id).delete()
                    elif journal is not self._held:
                        while journal.sent.number < journal.end.number and len(journal.in_flight) < WINDOW:
                            first, lines = journal.take()
                            await _send(socket, {"type": "frames", "run": journal.run_id, "first": first}, lines)
                if self._config.replay and not self._journals:
                    self._notes["drained"] = None
                while self._notes:
                    await _send(socket, {"type": self._notes.popitem()[0]})
                await self._news.wait()

    def _beat(self) -> None:
        self.note("beat")
        if self._next_beat:
            self._next_beat.cancel()
        self._next_beat = asyncio.get_running_loop().call_later(BEAT_SECONDS, self._beat)


async def _send(socket: ClientConnection, message: wire.Message, body: bytes = b"") -> None:
    for part in wire.split(message, body):
        await socket.send(part)
