"""Starting processes that cannot outlive us."""

import ctypes
import os
import signal
import sys
from pathlib import Path

PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def die_with_parent(number: int = signal.SIGKILL) -> None:
    """Call it in a child of the main thread. The kernel then signals it even if its parent is SIGKILLed."""
    if sys.platform == "linux":
        _libc.prctl(PR_SET_PDEATHSIG, int(number))


def python(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def own_code() -> dict[str, str]:
    """An environment in which `python` imports this same copy of the product."""
    return {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
