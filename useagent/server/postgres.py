"""Embedded PostgreSQL: the system's programs, a data folder in the home, a private socket and no TCP."""

import os
import pwd
import shutil
import signal
import stat
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg

from useagent import config
from useagent.config import SetupError
from useagent.server import system
from useagent.server.processes import die_with_parent

START_SECONDS = 120
MISSING = (
    "PostgreSQL is not installed. Install it (sudo apt-get install postgresql), "
    "name its folder in USEAGENT_POSTGRES_BIN, or set DATABASE_URL."
)


class Postgres:
    def __init__(self, home: Path) -> None:
        self._home, self._data = home, home / "postgres"
        self.url = config.embedded_url(home)
        self.process: subprocess.Popen[bytes] | None = None
        # PostgreSQL refuses to run as root.
        self._user = _unprivileged() if os.geteuid() == 0 else None

    def start(self) -> None:
        """Returns when it takes connections."""
        if not self._data.exists():
            self._create()
        sockets = config.socket_folder(self._home)
        self._own(sockets)
        settings = {"listen_addresses": "", "unix_socket_directories": sockets, "max_connections": 200}
        options = [f"--{name}={value}" for name, value in {**settings, "max_wal_size": "4GB"}.items()]
        deadline, tries = time.monotonic() + START_SECONDS, 0
        while time.monotonic() < deadline and tries < 100:
            # The last server may still be shutting down, and then this one exits at once.
            if not self.process or self.process.poll() is not None:
                time.sleep(0.1 if tries else 0)
                tries = 1 if self._postmaster() else tries + 1  # Its last checkpoint may take long.
                self.process = self._run(self._data, "postgres", *options)
            with suppress(psycopg.OperationalError), psycopg.connect(self.url):
                if self._postmaster() == self.process.pid:
                    return
            time.sleep(0.01)
        raise SetupError(f"PostgreSQL did not start: {self._last_words()}")

    def stop(self) -> None:
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait()
        with suppress(OSError):
            config.socket_folder(self._home).rmdir()

    def _create(self) -> None:
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        self._own(draft)
        if self._run(draft, "initdb", "--username=useagent", "--auth=trust", "--encoding=UTF8", "--locale=C").wait():
            raise SetupError(f"PostgreSQL could not make its data folder: {self._last_words()}")
        draft.rename(self._data)

    def _own(self, folder: Path) -> None:
        owner = self._user.pw_uid if self._user else os.geteuid()
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            os.chown(folder, owner, -1)
        found = folder.lstat()
        if found.st_uid != owner or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
            raise SetupError(f"{folder} is not a private folder of ours. Remove it, then start again.")

    def _run(self, data: Path, program: str, *options: str) -> subprocess.Popen[bytes]:
        folder = os.open(data, os.O_RDONLY)
        # Named by descriptor, because the unprivileged user may not be able to pass through the folders above.
        place = f"/proc/self/fd/{folder}" if self._user else str(data)
        user: dict[str, Any] = {}
        if self._user:
            user = {"user": self._user.pw_uid, "group": self._user.pw_gid, "extra_groups": []}
        try:
            with (self._home / "postgres.log").open("ab") as log:
                return subprocess.Popen(
                    [self._programs() / program, "-D", place, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    pass_fds=[folder],
                    start_new_session=True,
                    preexec_fn=lambda: die_with_parent(signal.SIGINT),
                    **user,
                )
        except OSError as error:
            raise SetupError(f"PostgreSQL cannot be run ({error}). Check USEAGENT_POSTGRES_BIN.") from None
        finally:
            os.close(folder)

    def _programs(self) -> Path:
        folders = system.postgres_folders()
        if not folders:
            raise SetupError(MISSING)
        if len(folders) == 1 or not self._data.exists():
            return folders[0]
        major = (self._data / "PG_VERSION").read_text().strip()
        for folder in folders:
            if f") {major}." in subprocess.check_output([folder / "postgres", "--version"], text=True):
                return folder
        raise SetupError(f"The data in {self._data} needs PostgreSQL {major}. Install that version.")

    def _postmaster(self) -> int | None:
        with suppress(FileNotFoundError, ValueError):
            return int((self._data / "postmaster.pid").read_text().partition("\n")[0])
        return None

    def _last_words(self) -> str:
        return " ".join((self._home / "postgres.log").read_text(errors="replace").splitlines()[-2:])


def _unprivileged() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
