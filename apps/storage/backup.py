"""Writes a backup while the server runs: one tar file with the keys, the database and every stored file."""

import hashlib
import io
import json
import os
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
from apps.storage.archive import DATABASE, FORMAT, HEAD, TAIL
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


def write(path: Path) -> dict[str, Any]:
    """The file appears whole or not at all. Returns what it holds."""
    if path.exists():
        raise SetupError(f"{path} exists. Name a new file.")
    # Files are stored before the rows that name them, so with no sweep all that the dump names can be copied after it.
    connection.cursor().execute(f"SELECT pg_advisory_lock({blobs.SWEEP_LOCK})")
    with closing(connection), tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        with tarfile.TarFile(fileobj=draft, mode="w", copybufsize=blobs.CHUNK_BYTES) as archive:
            _add_json(archive, HEAD, _head())
            tail = {"database": _add_database(archive, path.parent), **_add_blobs(archive)}
            _add_json(archive, TAIL, tail)
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
    return tail


def _head() -> dict[str, Any]:
    kept = [*settings.HOME.glob("keys/*"), *settings.HOME.glob("credentials.json")]
    files = {str(path.relative_to(settings.HOME)): path.read_text() for path in kept}
    # Those in use, which may have come from the environment.
    files |= {"keys/secret_key": settings.SECRET_KEY, "keys/encryption_key": ",".join(settings.ENCRYPTION_KEYS)}
    return {"format": FORMAT, "taken_at": timezone.now().isoformat(), "home": files}


def _add_database(archive: tarfile.TarFile, scratch: Path) -> str:
    with tempfile.TemporaryFile(dir=scratch) as dump:
        postgres_tool("pg_dump", "--format=custom", "--compress=1", stdout=dump)
        size = dump.seek(0, os.SEEK_END)
        dump.seek(0)
        _add(archive, DATABASE, dump, size)
        dump.seek(0)
        return hashlib.file_digest(dump, "sha256").hexdigest()


def _add_blobs(archive: tarfile.TarFile) -> dict[str, int]:
    copied = missing = 0
    for blob in Blob.objects.iterator():
        if blobs.storage().exists(blob.storage_name):
            with closing(blobs.storage().open_at(blob.storage_name, 0)) as content:
                _add(archive, blob.storage_name, content, blob.size)
            copied += 1
        else:
            missing += 1
    return {"files": copied, "missing": missing}


def _add_json(archive: tarfile.TarFile, name: str, value: Any) -> None:
    text = json.dumps(value).encode()
    _add(archive, name, io.BytesIO(text), len(text))


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes], size: int) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = size, 0o600, int(timezone.now().timestamp())
    archive.addfile(member, content)
    vars(archive)["members"].clear()  # It would keep a record of each.
