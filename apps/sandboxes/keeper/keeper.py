"""Obeys the backend's instructions, each once, and takes one turn at a time."""

import asyncio
import gc
import signal
import socket
import time
from collections.abc import Coroutine
from importlib import import_module
from pathlib import Path
from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.acp import Acp
from apps.sandboxes.keeper.box import Box
from apps.sandboxes.keeper.bubblewrap import Bubblewrap
from apps.sandboxes.keeper.config import Config
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.notes import Notes
from apps.sandboxes.keeper.outcome import CANCELLED, Outcome
from apps.sandboxes.keeper.recorder import Filter, Recorder
from apps.sandboxes.keeper.shell import Shell
from apps.sandboxes.keeper.turn import Turn
from apps.sandboxes.keeper.uplink import Uplink
from apps.sandboxes.keeper.wire import Message

LEAST_PATIENCE_SECONDS = 60


class Keeper:
    def __init__(self, config: Config, walls: Bubblewrap) -> None:
        self.config = config
        self.box = Box(walls)
        self.notes = Notes(config.thread_folder)
        self.uplink = Uplink(config, self._obey)
        self.filters: list[Filter] = []
        self.turn: Turn | None = None
        self.engine: Acp | Shell | None = None
        self._features: dict[str, Feature] = {}
        #: Runs that have had a journal here. It outlasts their journals, so that a late resend runs nothing.
        self._taken: set[str] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._desk: Any = None
        self._last: Turn | None = None
        self._one_at_a_time = asyncio.Lock()
        self._over = asyncio.Event()

    async def live(self) -> None:
        gc.freeze()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._over.set)
        self.box.serve(inside.DESK_PORT, self._greet)
        jobs = [self.background(job) for job in (self.uplink.serve(), self._until_forgotten(), self._over.wait())]
        try:
            done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            # Cancelled first, so that no turn takes the sandbox's end for its own outcome and seals it.
            for task in self._tasks:
                task.cancel()
            self.box.destroy()

    def background(self, job: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def feature(self, name: str) -> Feature:
        if name not in self._features:
            self._features[name] = import_module(f"{__package__}.features.{name}").FEATURE(self)
        return self._features[name]

    def engine_for(self, turn: Turn) -> Acp | Shell:
        if not (self.engine and self.engine.serves(turn)):
            if self.engine:
                self.engine.close()
            self.engine = Shell() if turn.prompt["engine"]["protocol"] == "shell" else Acp(turn)
        return self.engine

    def _obey(self, message: Message) -> None:
        run_id = message.get("run", "")
        turn = self._last if self._last and self._last.id == run_id else None
        new = run_id not in self._taken and not self.config.replay
        match message["type"]:
            case "prompt" if new:
                self._taken.add(run_id)
                self._last = Turn(self, message)
                self.background(self._take(self._last))
            case "refuse" if new:
                self._decline(run_id, Outcome("failed", message["failure"]))
            case "cancel" if new:
                self._decline(run_id, CANCELLED)
            case "cancel" if turn:
                turn.stop(CANCELLED)
            case "answer" if turn:
                turn.answer(message["number"], message["answer"])
            case "tell" if turn:
                self.feature(message["feature"]).obey(turn, message)
            case "stop":
                self.box.destroy()
                self.uplink.note("stopped")
            case "refused":
                self._over.set()

    async def _take(self, turn: Turn) -> None:
        async with self._one_at_a_time:
            self.turn = turn
            await turn.take()
            self.turn = None

    def _decline(self, run_id: str, outcome: Outcome) -> None:
        self._taken.add(run_id)
        self.background(Recorder(self.uplink, run_id, []).seal(outcome))

    def _greet(self, connection: socket.socket) -> None:
        if not self._desk:
            # Imported on first use: it would add a third to the memory of a keeper that never needs it.
            self._desk = import_module(f"{__package__}.desk").server(self)
        self.background(asyncio.get_running_loop().connect_accepted_socket(self._desk, connection))

    async def _until_forgotten(self) -> None:
        """Returns when the data folder is gone, or the backend has long been away and nothing is running."""
        patience = max(self.config.idle_seconds, LEAST_PATIENCE_SECONDS)
        while Path(self.config.folder).exists():
            if not self.turn and time.monotonic() - self.uplink.heard_at > patience:
                return
            await asyncio.sleep(2)
