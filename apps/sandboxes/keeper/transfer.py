"""Moves files between the sandbox and the backend's blob store, in flat memory and through any restart.

A program inside the sandbox does the reading and writing, so a path or symlink can name only what the sandbox
sees. Bytes rest in a nameless file on the way, so that a second try at HTTP never runs that program again.
"""

import asyncio
import codecs
import hashlib
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, NamedTuple

import aiohttp
import zstandard

from apps.sandboxes.keeper import backend
from apps.sandboxes.keeper.box import Process
from apps.sandboxes.keeper.masked_frames import MaskedFrames
from apps.sandboxes.keeper.masking import Stream
from apps.sandboxes.keeper.pipes import CHUNK
from apps.sandboxes.keeper.refusal import Refusal

if TYPE_CHECKING:
    from apps.sandboxes.keeper.turn import Turn

_READ = """
    fail() { printf '%s %s' "$1" "$2" >&2; exit 1; }
    [ -e "$1" ] || fail "$1" "does not exist."
    [ -d "$1" ] && fail "$1" "is a folder. Make an archive of it first."
    [ -f "$1" ] || fail "$1" "is not a regular file."
    exec cat < "$1"
"""
_WRITE = """
    folder=$(dirname -- "$1") && mkdir -p -- "$folder" && draft=$(mktemp -- "$folder/.part.XXXXXX") || exit
    cat > "$draft" && chmod 644 -- "$draft" && mv -fT -- "$draft" "$1" || { rm -f -- "$draft"; exit 1; }
"""


class Sent(NamedTuple):
    sha256: str
    size: int


async def send_file(turn: "Turn", path: str, *, max_bytes: int, masked: bool = False) -> Sent:
    return await send_output(turn, ["sh", "-c", _READ, "sh", path], max_bytes=max_bytes, what=path, masked=masked)


async def send_folder(turn: "Turn", path: str, *, max_bytes: int, exclude: Iterable[str] = ()) -> Sent:
    """As a tar archive in zstd. It is taken while programs run: 1 is tar's word for a file that was changing."""
    options = ["--create", "--sparse", "--warning=none", *(f"--exclude={each}" for each in exclude)]
    argv = ["tar", *options, "--file=-", "--directory", path, "."]
    return await send_output(turn, argv, max_bytes=max_bytes, what=path, compress=True, fine=(0, 1))


async def send_output(
    turn: "Turn",
    argv: Sequence[str],
    *,
    max_bytes: int,
    what: str = "The output",
    env: dict[str, str] | None = None,
    compress: bool = False,
    masked: bool = False,
    fine: Sequence[int] = (0,),
) -> Sent:
    """Store a program's stdout. Raises `Refusal` if there is too much, or if its exit code is not `fine`.

    `masked` is for what people will read: if it is text, the thread's secrets are masked as they are in its output.
    """
    with _resting_place(turn) as file:
        sink = zstandard.ZstdCompressor(level=1).stream_writer(file) if compress else file
        async with _running(turn, argv, env, fine) as process:
            process.stdin.close()
            while file.tell() <= max_bytes and (data := await process.stdout.read()):
                sink.write(data)
                await asyncio.sleep(0)
            if isinstance(sink, zstandard.ZstdCompressionWriter):
                sink.flush(zstandard.FLUSH_FRAME)
            if file.tell() > max_bytes:
                raise Refusal("too_large", f"{what} is larger than the limit of {max_bytes:,} bytes.")
        return await send(turn, file, masked=masked)


async def send(turn: "Turn", file: IO[bytes], *, masked: bool = False) -> Sent:
    """Store a file of the keeper's own."""

    async def body() -> AsyncIterator[bytes]:
        for chunk in filter(None, _without_secrets(turn, file) if masked else _chunks(file)):
            yield chunk
            await asyncio.sleep(0)

    async def read(response: aiohttp.ClientResponse) -> Sent:
        await _check(response)
        stored = await response.json()
        return Sent(stored["sha256"], stored["size"])

    return await backend.request(turn, "PUT", "blobs", read, body)


async def fetch_file(turn: "Turn", sha256: str, path: str) -> None:
    """The file appears whole or not at all, and replaces what was there."""
    await fetch_into(turn, sha256, ["sh", "-c", _WRITE, "sh", path])


async def fetch_folder(turn: "Turn", sha256: str, path: str) -> None:
    """Unpack what `send_folder` sent, into a folder that exists."""
    argv = ["tar", "--extract", "--same-permissions", "--no-same-owner", "--file=-", "--directory", path]
    await fetch_into(turn, sha256, argv, decompress=True)


async def fetch_into(
    turn: "Turn", sha256: str, argv: Sequence[str], *, env: dict[str, str] | None = None, decompress: bool = False
) -> None:
    """Run a program, which prints little, with a blob as its stdin. Raises `Refusal` if it fails."""
    with _resting_place(turn) as file:
        await backend.request(turn, "GET", f"blobs/{sha256}", partial(_download, file, sha256))
        async with _running(turn, argv, env, (0,)) as process:
            process.stdout.discard_the_rest()
            for chunk in _chunks(file, decompress=decompress):
                await process.stdin.write(chunk)
                await asyncio.sleep(0)
            process.stdin.close()


async def _download(file: IO[bytes], sha256: str, response: aiohttp.ClientResponse) -> None:
    await _check(response)
    file.seek(0)
    file.truncate()
    digest = hashlib.sha256()
    async for chunk in response.content.iter_chunked(CHUNK):
        digest.update(chunk)
        file.write(chunk)
    if digest.hexdigest() != sha256:
        raise Refusal("damaged", f"The stored file {sha256} no longer matches its hash.")


async def _check(response: aiohttp.ClientResponse) -> None:
    if response.status != 200:
        problem = await response.json() if response.content_type.endswith("json") else {}
        raise Refusal(problem.get("code", "transfer_failed"), problem.get("detail", f"HTTP {response.status}."))


def _resting_place(turn: "Turn") -> IO[bytes]:
    return tempfile.TemporaryFile(dir=turn.keeper.config.folder)


def _chunks(file: IO[bytes], *, decompress: bool = False) -> Iterator[bytes]:
    file.seek(0)
    source = zstandard.ZstdDecompressor().stream_reader(file, closefd=False) if decompress else file
    return iter(partial(source.read, CHUNK), b"")


def _without_secrets(turn: "Turn", file: IO[bytes]) -> Iterator[bytes]:
    masks = next((each for each in turn.keeper.filters if isinstance(each, MaskedFrames)), None)
    if not masks or b"\0" in next(_chunks(file), b""):
        yield from _chunks(file)
        return
    stream = Stream(masks.masker)
    for text in codecs.iterdecode(_chunks(file), "utf-8", "surrogateescape"):
        yield stream.feed(text).encode(errors="surrogateescape")
    yield stream.flush().encode(errors="surrogateescape")


@asynccontextmanager
async def _running(
    turn: "Turn", argv: Sequence[str], env: dict[str, str] | None, fine: Sequence[int]
) -> AsyncIterator[Process]:
    process = await turn.keeper.box.spawn(argv, env or {})

    async def last_words() -> str:
        said = ""
        while process.stderr and (data := await process.stderr.read()):
            said = (said + data.decode(errors="replace"))[-1000:]
            await asyncio.sleep(0)
        return said.strip()

    complaint = asyncio.create_task(last_words())
    try:
        with turn.limits.waiting():
            yield process
            code = await process.wait()
        if code not in fine:
            raise Refusal("file_error", await complaint or f"{argv[0]} exited with status {code}.")
    finally:
        complaint.cancel()
        process.signal()
        process.close()
