"""Reads and checks a backup. It loads no Django, whose settings would make new keys in an empty home."""

import hashlib
import io
import json
import lzma
import re
import stat
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from useagent.config import SetupError

FORMAT = 1
#: The first member has the keys, and the last has digests of it and of the database, and the number of files.
HEAD, DATABASE, TAIL = "useagent-backup.json", "database.dump", "end.json"
BLOB = re.compile("blobs/[0-9a-f-]{36}/[0-9a-f]{2}/([0-9a-f]{64})")
IN_HOME = re.compile(r"keys/\w+|credentials\.json")
MAX_JSON_BYTES = 2**20
UNREADABLE = (OSError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError, ValueError, LookupError, TypeError)


def members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """It may have been compressed since it was written. As a stream, one from a parallel compressor would end early."""
    with tarfile.open(path) as archive:
        while member := archive.next():
            vars(archive)["members"].clear()  # It would keep a record of each.
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content


def digest_of(content: IO[bytes]) -> str:
    return hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]


def verify(path: Path) -> dict[str, Any]:
    """Read all of it, and return its head. Nothing is restored from a backup that is not whole."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise SetupError(f"{path} is a folder or a pipe. Name the backup's file, which is read twice.")
        return _verify(members(path))
    except UNREADABLE as error:
        if isinstance(error, OSError) and error.strerror:
            raise SetupError(f"{path} cannot be read ({error.strerror}).") from None
        cause = str(error).partition(":\n")[0]
        wanted = "the tar file that `useagent backup` wrote, or that file in gzip, bzip2 or xz"
        raise SetupError(f"{path} is not a whole UseAgent backup ({cause}). Give {wanted}.") from None


def _verify(found: Iterator[tuple[str, IO[bytes]]]) -> dict[str, Any]:
    name, content = next(found, ("", io.BytesIO()))
    if name != HEAD:
        raise ValueError(f"it does not start with {HEAD}")
    text = content.read(MAX_JSON_BYTES)
    head = json.loads(text)
    if head["format"] != FORMAT:
        raise SetupError(f"This backup has format {head['format']!r}, and this release reads {FORMAT}. Upgrade.")
    if not all(map(IN_HOME.fullmatch, head["home"])):
        raise ValueError("it has files that no home has")
    seen: dict[str, Any] = {HEAD: hashlib.sha256(text).hexdigest(), DATABASE: "", "files": 0}
    for name, content in found:
        if name == TAIL:
            if seen.items() <= json.loads(content.read(MAX_JSON_BYTES)).items():
                return head
            raise ValueError("the keys or the database are damaged, or files are missing")
        digest = digest_of(content)
        if name == DATABASE:
            seen[DATABASE] = digest
        elif (blob := BLOB.fullmatch(name)) and blob[1] == digest:
            seen["files"] += 1
        else:
            raise ValueError(f"{name!r} is damaged")
    raise ValueError("it was cut short")
