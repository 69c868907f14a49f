"""Starting processes that cannot outlive us."""

import ctypes
import os
import signal
import sys
from pathlib import Path

PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)
_forker = [os.getppid()]


def _note_the_forker() -> None:
    _forker[0] = os.getpid()


os.register_at_fork(before=_note_the_forker)


def die_with_parent(number: int = signal.SIGKILL) -> None:
    """Call it in a child of the main thread. The kernel then signals it even if its parent is SIGKILLed."""
    if sys.platform == "linux":
        _libc.prctl(PR_SET_PDEATHSIG, int(number))
        if os.getppid() != _forker[0]:  # It died before we asked.
            os._exit(1)


def python(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def own_code() -> dict[str, str]:
    """An environment in which `python` imports this same copy of the product."""
    return {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
