"""Holds the desktop. The first desktop tool of a turn enlists it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from apps.sandboxes.keeper.desktop.browser import Browser
from apps.sandboxes.keeper.desktop.display import PATIENCE_SECONDS, Display
from apps.sandboxes.keeper.desktop.recording import Recording
from apps.sandboxes.keeper.desktop.view import View
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.outcome import Outcome
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.turn import Turn

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper


class Desktop(Feature):
    def __init__(self, keeper: "Keeper") -> None:
        super().__init__(keeper)
        self.display = Display(keeper.box)
        self.browser, self.recording = Browser(self.display), Recording(self.display)
        self._view: View | None = None
        self._in_use = asyncio.Lock()

    @asynccontextmanager
    async def using(self, turn: Turn, seconds: float | None = PATIENCE_SECONDS) -> AsyncIterator[None]:
        """One action at a time, on a display that is up and being shown."""
        async with self._in_use:
            if turn.stopping:
                raise Refusal("run_ended", "The run has ended.")
            try:
                async with asyncio.timeout(seconds):
                    await self.display.start()
                    self._view = self._view or View(turn, self.display)
                    yield
            except TimeoutError:
                raise Refusal("desktop_error", f"The desktop did not answer in {PATIENCE_SECONDS} seconds.") from None

    async def finish(self, turn: Turn, outcome: Outcome) -> None:
        async with self._in_use:
            if view := self._view:
                self._view = None
                await view.close()
                await self.recording.save(turn)


FEATURE = Desktop
