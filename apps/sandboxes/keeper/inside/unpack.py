"""Prints the bytes of files and all that is packed in them, with a mark after each, for the keeper to search.

`unpack.py MARK PATH` reads one file, unless it is text. `unpack.py MARK` reads the output of `git cat-file --batch`.
Archives are opened here, so that a hostile one costs the keeper nothing and no secret need enter the sandbox.
"""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

CHUNK = 64 * 1024
MAX_DEPTH = 6
COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\0": lzma.open}
out = sys.stdout.buffer


def members(file: io.BufferedReader) -> Iterator[Any]:
    """The names and contents in an archive. Any other file has none."""
    head = file.peek(CHUNK)
    if head.startswith(b"PK\3\4"):
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            archive = zipfile.ZipFile(copy)
            for entry in archive.infolist():
                yield from (io.BytesIO(entry.filename.encode()), archive.open(entry))
    elif head[257:262] == b"ustar":
        with tarfile.open(fileobj=file, mode="r|") as tar:
            for item in tar:
                yield io.BytesIO(f"{item.name}\n{item.linkname}".encode(errors="surrogateescape"))
                yield from [tar.extractfile(item)] if item.isfile() else []
    else:
        yield from (opened(file) for start, opened in COMPRESSED.items() if head.startswith(start))


def print_members(file: io.BufferedReader, depth: int) -> None:
    with suppress(Exception):  # A damaged archive raises errors of many types. What could be read has been printed.
        for member in members(file) if depth < MAX_DEPTH else ():
            inner = io.BufferedReader(member, CHUNK)
            print_members(inner, depth + 1)
            shutil.copyfileobj(inner, out)
            out.write(b"\n")


def print_file(file: Any) -> None:
    file.seek(0)
    shutil.copyfileobj(file, out)
    file.seek(0)
    print_members(file, 0)


def main(mark: str, path: str | None = None) -> None:
    if path:
        with Path(path).open("rb") as file:
            if b"\0" in file.read(CHUNK):
                print_file(file)
        out.write(mark.encode())
        return
    for header in sys.stdin.buffer:
        left = int(header.split()[2])
        with tempfile.TemporaryFile() as blob:
            while data := sys.stdin.buffer.read(min(left, CHUNK)):
                left -= blob.write(data)
            print_file(blob)
        sys.stdin.buffer.read(1)
        out.write(mark.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
