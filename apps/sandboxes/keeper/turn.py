"""One run, inside the keeper: from the started mark to the seal."""

import asyncio
import itertools
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from apps.core import kinds
from apps.core.crash import crash_point
from apps.sandboxes.keeper.bubblewrap import Mount
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.furnish import furnish
from apps.sandboxes.keeper.limits import Limits
from apps.sandboxes.keeper.outcome import COMPLETED, Failure, Outcome
from apps.sandboxes.keeper.recorder import Frame, Recorder

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper

ASK_SECONDS = 1.5  # How long an engine has to stop by itself, and so to save its session.
FINISH_SECONDS = 300
WATCH_SECONDS = 0.2


async def _allow(tool_call: dict[str, Any]) -> bool:
    return True


class Turn:
    def __init__(self, keeper: "Keeper", prompt: dict[str, Any]) -> None:
        self.keeper, self.prompt = keeper, prompt
        self.id: str = prompt["run"]
        #: What the engine is told. Features may add to it.
        self.text: str = prompt["text"]
        #: For the engine and all else that this turn runs. A change restarts the engine.
        self.env: dict[str, str] = dict(prompt["env"])
        self.mounts: list[Mount] = []
        #: Decides an engine's request for permission, from its ACP `toolCall`.
        self.permit: Callable[[dict[str, Any]], Awaitable[bool]] = _allow
        self.limits = Limits(prompt["limits"])
        self.recorder = Recorder(keeper.uplink, self.id, keeper.filters)
        self._features: list[Feature] = []
        self._stopped: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._calls: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._call_numbers = itertools.count(1)

    @property
    def stopping(self) -> bool:
        return self._stopped.done()

    def stop(self, outcome: Outcome) -> None:
        """End the turn early. The first outcome stands."""
        if not self.stopping:
            self._stopped.set_result(outcome)

    def enlist(self, name: str) -> Any:
        """A feature that a tool turns out to need in the middle of the turn. Its `finish` will be called."""
        if (feature := self.keeper.feature(name)) not in self._features:
            self._features.append(feature)
        return feature

    def record(self, frame: Frame) -> None:
        self.recorder.record(frame)
        self.check_budget()

    def check_budget(self) -> None:
        if failure := self.limits.overspent(self.recorder.size):
            self.stop(failure.outcome)

    def event(self, kind: str, **data: Any) -> None:
        self.limits.heard()
        self.record({"type": "event", "kind": kind, "data": data})

    def warn(self, code: str, message: str, **data: Any) -> None:
        self.record({"type": "event", "kind": kinds.WARNING, "data": {"code": code, "message": message, **data}})

    async def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Call a gateway tool, and wait through any restart for `{"result": ...}` or `{"error": {code, message}}`."""
        with self.limits.waiting():
            return await self.call_aside(name, arguments)

    async def call_aside(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Like `call`, but the limits on silence and on one tool call go on."""
        number = next(self._call_numbers)
        answer = self._calls[number] = asyncio.get_running_loop().create_future()
        self.record({"type": "call", "number": number, "name": name, "arguments": arguments})
        return await asyncio.shield(answer)

    def answer(self, number: int, answer: dict[str, Any]) -> None:
        if waiting := self._calls.pop(number, None):
            self.record({"type": "answered", "number": number})
            waiting.set_result(answer)

    async def take(self) -> None:
        work = asyncio.create_task(self._work())
        watch = asyncio.create_task(self._watch())
        await asyncio.wait([work, self._stopped], return_when=asyncio.FIRST_COMPLETED)
        watch.cancel()
        if self.stopping:
            await self._halt(work)
        else:
            self.stop(work.result())
        outcome = self._stopped.result()
        for feature in self._features:
            try:
                await asyncio.wait_for(feature.finish(self, outcome), FINISH_SECONDS)
            except Exception as error:
                traceback.print_exc()
                self.warn("finish_failed", f"A step after the turn failed: {error!r}")
        for waiting in self._calls.values():
            waiting.set_result({"error": {"code": "run_ended", "message": "The run has ended."}})
        crash_point("keeper.before_seal")
        await self.recorder.seal(outcome)
        crash_point("keeper.after_seal")

    async def _work(self) -> Outcome:
        try:
            news = await furnish(self)
            named = self.prompt["features"]
            for name in sorted(named, key=lambda name: self.keeper.feature(name).ORDER):
                self.keeper.feature(name).configure(self, named[name])
                self._features.append(self.keeper.feature(name))
            crash_point("keeper.before_started")
            self.record({"type": "started"})
            await self.recorder.sync()
            crash_point("keeper.after_started")
            if news:
                self.warn(**news)
            self.keeper.box.mount(self.mounts)
            for feature in self._features:
                await feature.prepare(self)
            if not self.stopping:
                await self.keeper.engine_for(self).prompt(self)
            for feature in self._features:
                if not self.stopping:
                    await feature.conclude(self)
        except Failure as failure:
            return failure.outcome
        except Exception as error:
            traceback.print_exc()
            return Failure("engine_error", f"The keeper could not run the turn: {error!r}").outcome
        return COMPLETED

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if self.recorder.full:
                self.limits.restart_clocks()
            if failure := self.limits.overdue():
                return self.stop(failure.outcome)

    async def _halt(self, work: asyncio.Task[Outcome]) -> None:
        """Ask the engine, then destroy the sandbox, then keep what had been written by then."""
        engine = self.keeper.engine
        with suppress(TimeoutError):
            async with asyncio.timeout(ASK_SECONDS):
                if engine and await engine.ask_to_stop():
                    await asyncio.wait([work])
        self.keeper.box.destroy()
        await asyncio.wait([work], timeout=0.2)
        work.cancel()
        await asyncio.wait([work])
        self.keeper.box.destroy()  # In case the work started something as it went down.
