"""A thread's folders as a tar archive, compressed with Zstandard and cut into parts, and back again."""

import asyncio
import subprocess
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import zstandard

from apps.sandboxes.keeper.bubblewrap import confined, emptying

PART_BYTES = 8 * 2**20
#: The POSIX format keeps nanoseconds, without which build tools and git would take every file for changed.
CREATE = ("tar", "--create", "--format=posix", "--pax-option=delete=atime,delete=ctime", "--sparse", "-b", "512")
EXTRACT = ("tar", "--extract", "--same-permissions", "--no-same-owner", "--delay-directory-restore", "-B", "-b", "512")


class PackError(Exception):
    pass


async def pack(folder: str, names: Sequence[str]) -> AsyncGenerator[bytes]:
    with _running(confined(folder, *CREATE, *names), stdout=subprocess.PIPE) as tar:
        packed = zstandard.ZstdCompressor(level=1).stream_reader(tar.stdout)
        while part := await asyncio.to_thread(packed.read, PART_BYTES):
            yield part


async def unpack(folder: str, names: Sequence[str], parts: AsyncIterator[bytes]) -> None:
    """Replace what is in these folders, which must exist. The files are on disk when this returns."""
    await _run(emptying(folder, names))
    with _running(confined(folder, *EXTRACT, *names), stdin=subprocess.PIPE) as tar, suppress(BrokenPipeError):
        unpacked = zstandard.ZstdDecompressor().stream_writer(tar.stdin)
        try:
            async for part in parts:
                await asyncio.to_thread(unpacked.write, part)
        except zstandard.ZstdError as error:
            raise PackError(f"The archive is damaged ({error}).") from None
        tar.stdin.close()
    await _run(confined(folder, "sync", "--file-system", "."))


async def _run(command: list[str]) -> None:
    with _running(command) as process:
        await asyncio.to_thread(process.wait)


@contextmanager
def _running(command: list[str], **pipes: Any) -> Iterator[Any]:
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stderr=errors, **pipes)
        try:
            yield process
            if process.wait():
                errors.seek(0)
                raise PackError(" ".join(errors.read(500).decode(errors="replace").split()))
        finally:
            process.kill()
            process.wait()
