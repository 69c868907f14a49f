"""Sends the screen to the timeline whenever it has changed."""

import asyncio
import io
from contextlib import suppress

from apps.sandboxes.keeper.desktop.display import HEIGHT, MAX_PICTURE_BYTES, WIDTH, Display, end, grab
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.steps import ask
from apps.sandboxes.keeper.transfer import send
from apps.sandboxes.keeper.turn import Turn

END_OF_JPEG = b"\xff\xd9"
AS_JPEGS = ["-threads", "1", "-c:v", "mjpeg", "-q:v", "5", "-flush_packets", "1", "-f", "image2pipe", "-"]
LAST_VIEW_SECONDS = 20


class View:
    """One turn's. A frame that comes while another is on its way replaces the one that was waiting."""

    def __init__(self, turn: Turn, display: Display) -> None:
        self._turn, self._display = turn, display
        self._latest = self._shown = b""
        self._watching = turn.keeper.background(self._watch())
        self._showing = turn.keeper.background(self._keep_showing())

    async def close(self) -> None:
        """The screen as the turn left it is the one that stays."""
        self._showing.cancel()
        screen_is_up = self._watching.cancel()
        with suppress(TimeoutError, Refusal):
            async with asyncio.timeout(LAST_VIEW_SECONDS):
                if screen_is_up:  # A new picture, because the watcher's may be seconds behind on a busy machine.
                    self._latest = await self._display.run([*grab(30), "-frames:v", "1", *AS_JPEGS])
                await self._show()

    async def _watch(self) -> None:
        process, heard = await self._display.spawn([*grab(2), *AS_JPEGS]), b""
        try:
            while len(heard) < MAX_PICTURE_BYTES and (data := await process.stdout.read()):
                *whole, heard = (heard + data).split(END_OF_JPEG)
                if whole:
                    self._latest = whole[-1] + END_OF_JPEG
                await asyncio.sleep(0)
        finally:
            end(process)

    async def _keep_showing(self) -> None:
        shown = 0
        try:
            while not self._watching.done():
                shown += await self._show()
                # Slower and slower, so that a page that never rests makes under 1,000 views in six hours.
                await asyncio.sleep(0.5 + shown / 20)
        except Refusal as refusal:
            self._turn.warn("screen_not_shown", str(refusal))

    async def _show(self) -> bool:
        if (frame := self._latest) == self._shown:
            return False
        self._shown = b""  # If this is cancelled, there is no telling which frame the timeline has.
        sent = await send(self._turn, io.BytesIO(frame))
        await ask(self._turn, "_screen", sha256=sent.sha256, width=WIDTH, height=HEIGHT)
        self._shown = frame
        return True
