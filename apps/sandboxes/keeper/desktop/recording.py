"""Records the screen, and publishes the result as an MP4.

ffmpeg writes an MPEG transport stream, which plays however it is cut off, into HOME, which outlasts the sandbox.
"""

import asyncio
import signal
from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.box import Process
from apps.sandboxes.keeper.desktop.display import FFMPEG, Display, alive, end, grab
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.steps import ask
from apps.sandboxes.keeper.transfer import send_file
from apps.sandboxes.keeper.turn import Turn

STREAM, MOVIE = f"{inside.HOME}/.recording.ts", f"{inside.HOME}/.recording.mp4"
ENCODE = ["-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency", "-crf", "28", "-pix_fmt", "yuv420p"]
RATE = 10
STOP_SECONDS = 10


class Recording:
    def __init__(self, display: Display) -> None:
        self._display = display
        self._process: Process | None = None
        self._title = ""
        #: That of an artifact. The backend says it with each call.
        self.max_bytes = 0

    async def start(self, turn: Turn, title: str) -> None:
        """Returns when the first frame is on disk."""
        if alive(self._process):
            raise Refusal("already_recording", "A recording is running. Stop it first.")
        await self.save(turn)
        size = ["-fs", str(self.max_bytes * 9 // 10), "-flush_packets", "1"]
        self._process, self._title = await self._display.spawn([*grab(RATE), *ENCODE, *size, STREAM]), title
        while not await self._exists():
            if not alive(self._process):
                raise Refusal("desktop_error", "ffmpeg could not record. It needs x11grab, libx264 and room on disk.")
            await asyncio.sleep(0.05)

    async def save(self, turn: Turn) -> Any:
        """Stop, and publish what there is, even if an earlier keeper recorded it. Returns the artifact, or None."""
        if process := self._process:
            process.signal(signal.SIGINT)
            await asyncio.wait([process.exit], timeout=STOP_SECONDS)
            end(process)
            self._process = None
        if not await self._exists():
            return None
        try:
            await self._display.run([*FFMPEG, "-i", STREAM, "-c", "copy", "-movflags", "+faststart", MOVIE])
        except Refusal:
            await self._display.run(["mv", STREAM, f"{STREAM}.unreadable"])  # Or it would block every later one.
            raise
        sent = await send_file(turn, MOVIE, max_bytes=self.max_bytes)
        artifact = await ask(turn, "_publish", sha256=sent.sha256, name="recording.mp4", title=self._title)
        await self._display.run(["rm", "-f", STREAM, MOVIE])
        return artifact

    async def _exists(self) -> bool:
        return not (await self._display.box.run(["test", "-s", STREAM], {}))[0]
