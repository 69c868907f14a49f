"""What every benchmark shares. Each other module here has `measure()`, which yields figures."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from useagent.journeys.stack import Stack
from useagent.journeys.user import User

ENGINES = Path(__file__).parents[2] / ".cache" / "engines"


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    #: Such as "under 300" or "at least 1,500".
    target: str = ""


@contextmanager
def serving(**settings):
    """A real server with embedded PostgreSQL and fsync on, and its owner."""
    with (
        tempfile.TemporaryDirectory(prefix="useagent-bench-") as home,
        Stack(Path(home), **{"USEAGENT_ENGINES_DIR": ENGINES, "USEAGENT_CRASH_POINTS": "", **settings}) as stack,
    ):
        yield stack, User(stack.url, stack.api_key)


def milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def median_milliseconds(action, times):
    return statistics.median(milliseconds(action) for _ in range(times))


def percentile(values, share):
    ordered = sorted(values)
    return ordered[min(len(ordered) - 1, int(len(ordered) * share))]


def megabytes(*pids):
    """Proportional set size, which counts shared pages once."""
    return sum(psutil.Process(pid).memory_full_info().pss for pid in pids) / 2**20
