"""Which release is active. One file says so, and is replaced whole. The supervisor follows it, with no Django."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

#: The name that stands for the code that `useagent serve` itself was started from.
INSTALLED = ""


class Pointer(NamedTuple):
    active: str = INSTALLED
    previous: str | None = None
    #: Until it has passed its checks in production, it stays active only while its shipper lives.
    on_trial: bool = False


class Busy(Exception):
    pass


class Shelf:
    """The `releases` folder of a home."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "releases"

    def python(self, release: str) -> Path:
        return self.folder / release / "environment" / "bin" / "python"

    def tree(self, release: str) -> Path:
        return self.folder / release / "tree"

    def pointer(self) -> Pointer:
        return Pointer(**self._read("active.json"))

    def point(self, pointer: Pointer) -> None:
        self._write("active.json", pointer._asdict())

    def withdraw(self) -> None:
        """Go back to the release before."""
        self.point(Pointer(self.pointer().previous or INSTALLED))

    def settle(self) -> Pointer:
        """The pointer, after withdrawing a release on trial whose shipper has died."""
        if self.pointer().on_trial and not self.busy() and self.pointer().on_trial:
            self.withdraw()
        return self.pointer()

    def serving(self) -> str | None:
        """What the supervisor last said that all its web processes run."""
        return self._read("serving.json").get("release")

    def report_serving(self, release: str) -> None:
        if (self.folder / "lock").exists() and self.serving() != release:
            self._write("serving.json", {"release": release})

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        if self.busy():
            raise Busy
        self.settle()
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def busy(self) -> bool:
        try:
            with (self.folder / "lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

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
