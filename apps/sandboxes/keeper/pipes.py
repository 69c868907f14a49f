"""The keeper's ends of a program's standard streams."""

import asyncio
import codecs
import os
from collections.abc import AsyncIterator
from contextlib import suppress

CHUNK = 64 * 1024


class Pipe:
    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._file = os.fdopen(descriptor, "r+b", buffering=0)
        self._ready: asyncio.Future[None] | None = None
        self._writing = asyncio.Lock()
        #: What may still be read once the program has exited. Its background children can write for ever.
        self._left: int | None = None

    async def read(self) -> bytes:
        """The next bytes, or none at the end."""
        while not self._file.closed and (self._left is None or self._left > 0):
            if (data := self._file.read(CHUNK)) is not None:
                if self._left is not None:
                    self._left -= len(data)
                return data
            if self._left is not None:
                break
            await self._until("reader")
        return b""

    async def text(self) -> AsyncIterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while data := await self.read():
            if text := decoder.decode(data):
                yield text
        if text := decoder.decode(b"", final=True):
            yield text

    async def write(self, data: bytes) -> None:
        """If the program has stopped reading, the rest is dropped: its exit says what went wrong."""
        async with self._writing:
            rest = memoryview(data)
            with suppress(BrokenPipeError):
                while rest and not self._file.closed and self._left is None:
                    if rest := rest[self._file.write(rest) or 0 :]:
                        await self._until("writer")

    def exited(self) -> None:
        self._left = 16 * CHUNK
        self._wake()

    def close(self) -> None:
        if not self._file.closed:
            loop = asyncio.get_running_loop()
            loop.remove_reader(self._file)
            loop.remove_writer(self._file)
            self._file.close()
            self._wake()

    def discard_the_rest(self) -> None:
        """Keep the pipe open for background children, which a broken pipe would kill."""

        def discard() -> None:
            if self._file.read(CHUNK) == b"":
                self.close()

        discard()
        if not self._file.closed:
            asyncio.get_running_loop().add_reader(self._file, discard)

    async def _until(self, role: str) -> None:
        loop = asyncio.get_running_loop()
        self._ready = loop.create_future()
        getattr(loop, f"add_{role}")(self._file, self._wake)
        try:
            await self._ready
        finally:
            if not self._file.closed:
                getattr(loop, f"remove_{role}")(self._file)

    def _wake(self) -> None:
        if self._ready and not self._ready.done():
            self._ready.set_result(None)
