"""Writes a backup while the server runs: one tar file with the keys, the database and every stored file."""

import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.db import connection
from django.utils import timezone
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from apps.artifacts import blobs
from apps.artifacts.models import Blob
from apps.storage.archive import DATABASE, FORMAT, HEAD, TAIL, digest_of
from useagent import config
from useagent.config import SetupError
from useagent.server import system


def postgres_tool(name: str, *arguments: str, **streams: Any) -> None:
    """Run the newest `pg_dump` or `pg_restore` on our database. The password stays out of the process list."""
    found = [folder / name for folder in system.postgres_folders() if (folder / name).exists()]
    parameters = conninfo_to_dict(config.database_url())
    secret = {"PGPASSWORD": str(parameters.pop("password"))} if "password" in parameters else {}
    target = f"--dbname={make_conninfo('', **parameters)}"
    command = [str(found[0]) if found else name, target, "--no-owner", "--no-privileges", *arguments]
    try:
        done = subprocess.run(command, env=os.environ | secret, stderr=subprocess.PIPE, **streams)
    except FileNotFoundError:
        raise SetupError(f"{name} is not installed. Install it: sudo apt-get install postgresql-client") from None
    if done.returncode:
        raise SetupError(f"{name} failed: {' '.join(done.stderr.decode(errors='replace').split())[:500]}")


def write(path: Path) -> tuple[int, list[str]]:
    """The file appears whole or not at all. Returns how many files it holds, and the names of those left out."""
    if path.exists():
        raise SetupError(f"{path} exists. Name a new file.")
    # Files are stored before the rows that name them, so with no sweep all that the dump names can be copied after it.
    connection.cursor().execute(f"SELECT pg_advisory_lock({blobs.SWEEP_LOCK})")
    with closing(connection), tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        with tarfile.TarFile(fileobj=draft, mode="w", copybufsize=blobs.CHUNK_BYTES) as archive:
            digests = {HEAD: _add(archive, HEAD, _as_file(_head())), DATABASE: _add_database(archive, path.parent)}
            copied, left_out = _add_blobs(archive, path.parent)
            _add(archive, TAIL, _as_file({**digests, "files": copied}))
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
    return copied, left_out


def _head() -> dict[str, Any]:
    kept = [*settings.HOME.glob("keys/*"), *settings.HOME.glob("credentials.json")]
    files = {str(path.relative_to(settings.HOME)): path.read_text() for path in kept}
    # Those in use, which may have come from the environment.
    files |= {"keys/secret_key": settings.SECRET_KEY, "keys/encryption_key": ",".join(settings.ENCRYPTION_KEYS)}
    return {"format": FORMAT, "taken_at": timezone.now().isoformat(), "home": files}


def _add_database(archive: tarfile.TarFile, scratch: Path) -> str:
    with tempfile.TemporaryFile(dir=scratch) as dump:
        postgres_tool("pg_dump", "--format=custom", "--compress=1", stdout=dump)
        return _add(archive, DATABASE, dump)


def _add_blobs(archive: tarfile.TarFile, scratch: Path) -> tuple[int, list[str]]:
    """A damaged file is left out, since a restore would refuse the whole backup for it."""
    copied, left_out = 0, []
    for blob in Blob.objects.iterator():
        with tempfile.TemporaryFile(dir=scratch) as copy:
            if found := blobs.storage().exists(blob.storage_name):
                with closing(blobs.storage().open_at(blob.storage_name, 0)) as content:
                    shutil.copyfileobj(content, copy, blobs.CHUNK_BYTES)
            if found and _add(archive, blob.storage_name, copy, only_if=blob.sha256) == blob.sha256:
                copied += 1
            else:
                left_out.append(blob.storage_name)
    return copied, left_out


def _as_file(value: Any) -> IO[bytes]:
    return io.BytesIO(json.dumps(value).encode())


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes], *, only_if: str = "") -> str:
    """Returns the content's digest, which must be `only_if` for it to be added."""
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = content.seek(0, os.SEEK_END), 0o600, int(timezone.now().timestamp())
    content.seek(0)
    digest = digest_of(content)
    if only_if in ("", digest):
        content.seek(0)
        archive.addfile(member, content)
        vars(archive)["members"].clear()  # It would keep a record of each.
    return digest
