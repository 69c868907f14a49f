"""The X server, and the programs that act on it."""

import asyncio
from collections.abc import Sequence

from apps.sandboxes.keeper.box import Box, Process
from apps.sandboxes.keeper.refusal import Refusal

WIDTH, HEIGHT = 1280, 800
NUMBER = ":99"
ENV = {"DISPLAY": NUMBER}
#: Each is in the Debian package of the same name, in lower case.
PROGRAMS = ("Xvfb", "xdotool", "ffmpeg", "chromium")
FFMPEG = ("ffmpeg", "-nostdin", "-loglevel", "error", "-y")
PATIENCE_SECONDS = 120
MAX_PICTURE_BYTES = 8 * 2**20


def grab(rate: int) -> list[str]:
    source = ["-f", "x11grab", "-probesize", "32", "-framerate", str(rate), "-video_size", f"{WIDTH}x{HEIGHT}"]
    return [*FFMPEG, *source, "-i", NUMBER]


def alive(process: Process | None) -> bool:
    return process is not None and not process.exit.done()


def end(process: Process | None) -> None:
    if process:
        process.signal()
        process.close()


class Display:
    def __init__(self, box: Box) -> None:
        self.box = box
        self._server: Process | None = None

    async def start(self) -> None:
        """It stays up from turn to turn, for as long as the sandbox does."""
        if alive(self._server):
            return
        end(self._server)
        if missing := await self.run(
            ["sh", "-c", 'for each; do command -v "$each" >&2 || echo "$each"; done', "sh", *PROGRAMS]
        ):
            packages = " ".join(missing.decode(errors="replace").lower().split())
            raise Refusal(
                "desktop_unavailable", f"The sandbox lacks programs. Install them: apt-get install {packages}"
            )
        # With the usual delay, a key repeats when a busy machine holds xdotool up between pressing and releasing it.
        screen = ["-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-nolisten", "tcp", "-noreset", "-ardelay", "60000"]
        self._server = await self.spawn(["Xvfb", NUMBER, *screen, "-displayfd", "1"])
        if not await self._server.stdout.read():  # It writes its number when it is ready.
            raise Refusal("desktop_unavailable", f"Xvfb could not start display {NUMBER}.")

    async def spawn(self, argv: Sequence[str], env: dict[str, str] | None = None) -> Process:
        process = await self.box.spawn(argv, ENV | (env or {}))
        if process.stderr:
            process.stderr.discard_the_rest()
        return process

    async def run(self, argv: Sequence[str], *, stdin: bytes = b"") -> bytes:
        async with asyncio.timeout(PATIENCE_SECONDS):
            code, out, errors = await self.box.run(argv, ENV, stdin=stdin, keep=MAX_PICTURE_BYTES)
        # xdotool only warns of a key that it does not know.
        if code or b"No such key name" in errors:
            said = errors[-500:].decode(errors="replace").strip().rpartition("\n")[2]
            raise Refusal("desktop_error", said or f"{argv[0]} exited with status {code}.")
        return out
