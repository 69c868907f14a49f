"""Us and DBOS in turn, on one PostgreSQL with fsync on. Each figure is the median of its rounds."""

import itertools
import json
import subprocess
import sys
from statistics import median

import uvloop

from tests.benchmarks.harness import Figure
from tests.tools import query
from useagent import config

ROUNDS = 3
_databases = itertools.count()


def command(stack, *arguments):
    name = f"peer_{next(_databases)}"
    query(stack, f"CREATE DATABASE {name}")
    url = f"postgresql://useagent@/{name}?host={config.socket_folder(stack.home)}"
    return [sys.executable, "-m", "tests.benchmarks._dbos", url, *map(str, arguments)]


def rounds(stack, job, ours, theirs=None, times=ROUNDS):
    def their_turn():
        return json.loads(subprocess.check_output(command(stack, job.__name__, *(theirs or ours))).splitlines()[-1])

    return [(uvloop.run(job(*ours)), their_turn()) for _ in range(times)]


def compare(name, pairs, unit, target, *, lower_is_better=False):
    ours, theirs = map(median, zip(*pairs, strict=True))
    yield Figure(name, ours, unit)
    yield Figure("    DBOS", theirs, unit)
    yield Figure("    we are better by", theirs / ours if lower_is_better else ours / theirs, "x", f"at least {target}")
