"""Which release is active. One file says so, and is replaced whole. The supervisor follows it, with no Django."""

import fcntl
import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from apps.sandboxes.keeper import locks

#: The name that stands for the code that `useagent serve` itself was started from.
INSTALLED = ""
#: Long enough to outlast a probe of the lock, or the settling of an abandoned release.
LOCK_SECONDS = 2


class Pointer(NamedTuple):
    active: str = INSTALLED
    previous: str | None = None
    #: Until it has passed its checks in production, it stays active only while its shipper lives.
    on_trial: bool = False
    #: During a trial, the one before `previous`.
    earlier: str | None = None

    @property
    def withdrawn(self) -> "Pointer":
        return Pointer(self.previous or INSTALLED, self.earlier)


class Serving(NamedTuple):
    """What the supervisor last said that all its web processes run."""

    release: str
    #: If the installed code is a git checkout: its folder, and the commit that it had when they started.
    checkout: str | None = None
    commit: str | None = None


class Busy(Exception):
    pass


class Shelf:
    """The `releases` folder of a home."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "releases"
        #: For the lane's throwaway servers, so that those of a killed shipper can be found.
        self.scratch = self.folder / ".scratch"
        self._reported: str | None = None

    def python(self, release: str) -> Path:
        return self.folder / release / "environment" / "bin" / "python"

    def tree(self, release: str) -> Path:
        return self.folder / release / "tree"

    def pointer(self) -> Pointer:
        return Pointer(**self._read("active.json"))

    def point(self, pointer: Pointer) -> None:
        self._write("active.json", pointer._asdict())

    def settle(self) -> Pointer:
        """The pointer, after withdrawing a release on trial whose shipper has died."""
        # Several processes may do this at once, so each writes what follows from the trial that it saw.
        if (seen := self.pointer()).on_trial and not self.busy() and self.pointer() == seen:
            self.point(seen.withdrawn)
        return self.pointer()

    def serving(self) -> Serving | None:
        return Serving(**said) if (said := self._read("serving.json")) else None

    def report_serving(self, release: str) -> None:
        if release != self._reported:
            with suppress(OSError):  # A full disk must not stop the supervisor, which soon reports again.
                self._write("serving.json", Serving(release, *_checkout())._asdict())
                self._reported = release

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a") as lock:
            deadline = time.monotonic() + LOCK_SECONDS
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() > deadline:
                    raise Busy
                time.sleep(0.02)
            if (abandoned := self.pointer()).on_trial:
                self.point(abandoned.withdrawn)
            yield

    def busy(self) -> bool:
        return locks.is_alive(self.folder)

    def _read(self, name: str) -> dict:
        path = self.folder / name
        return json.loads(path.read_text()) if path.exists() else {}

    def _write(self, name: str, value: dict) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{name}.{os.getpid()}"
        with draft.open("w") as file:
            json.dump(value, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.folder / name)
        folder = os.open(self.folder, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def _checkout() -> list[str]:
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and shutil.which("git")):
        return []
    asked = subprocess.run(["git", "-C", root, "rev-parse", "--show-toplevel", "HEAD"], capture_output=True, text=True)
    return [] if asked.returncode else asked.stdout.splitlines()
