"""This machine's keepers, seen through their lock files. A keeper holds its lock for life, and `pid` names it."""

import fcntl
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def handed_down(folder: Path) -> Iterator[int]:
    """A held lock for a child to inherit, so that there is no moment at which a starting keeper looks dead."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "pid").unlink(missing_ok=True)
        yield lock.fileno()


def is_alive(folder: Path) -> bool:
    try:
        with (folder / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def pid_of(folder: Path) -> int | None:
    with suppress(FileNotFoundError):
        return int((folder / "pid").readlink().name) if is_alive(folder) else None
    return None


def kill(folder: Path) -> bool:
    if pid := pid_of(folder):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(pid)


def kill_keepers(home: Path) -> int:
    return sum(map(kill, home.glob("keepers/*")))
