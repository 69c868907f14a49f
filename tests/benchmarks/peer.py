"""Us and DBOS in turn, on one PostgreSQL with fsync on. Each figure is the median of its rounds."""

import itertools
import json
import os
import socket
import subprocess
import sys
from statistics import median

import uvloop

from tests.benchmarks.harness import Figure, percentile, serving
from tests.benchmarks.load import accepts_per_second
from tests.benchmarks.work import Work
from tests.tools import query
from useagent import config
from useagent.journeys.stack import free_port, until

ROUNDS = int(os.environ.get("ROUNDS", 3))
_databases = itertools.count()


def _command(stack, *arguments):
    name = f"peer_{next(_databases)}"
    query(stack, f"CREATE DATABASE {name}")
    url = f"postgresql://useagent@/{name}?host={config.socket_folder(stack.home)}"
    return [sys.executable, "-m", "tests.benchmarks._dbos", url, *map(str, arguments)]


def _theirs(stack, *arguments):
    return json.loads(subprocess.check_output(_command(stack, *arguments)).splitlines()[-1])


def _compare(name, pairs, unit, target, *, lower_is_better=False):
    ours, theirs = map(median, zip(*pairs, strict=True))
    yield Figure(name, ours, unit)
    yield Figure("    DBOS", theirs, unit)
    yield Figure("    we are better by", theirs / ours if lower_is_better else ours / theirs, "x", f"at least {target}")


def _listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


def _accepts(stack, user):
    held = user.in_new_organization()
    query(stack, "UPDATE accounts_organization SET paused = true WHERE id = %s", held.get("/me")["organization_id"])
    port = free_port()
    with subprocess.Popen(_command(stack, "serve", port)) as server:
        try:
            until(lambda: _listening(port))
            for clients, target in ((1, 1), (16, 2), (64, 2)):
                sides = (stack.port, held.key), (port, "peer")
                pairs = [[uvloop.run(accepts_per_second(*side, clients)) for side in sides] for _ in range(ROUNDS)]
                yield from _compare(f"Accepts, {clients} at once", pairs, "/s", target)
        finally:
            server.kill()


def measure():
    with serving(USEAGENT_MAX_SANDBOXES=40, USEAGENT_MAX_QUEUED=10**7) as (stack, user):
        work = Work(stack, user)

        def rounds(name, ours, theirs=None, times=ROUNDS):
            job = getattr(work, name)
            return [(uvloop.run(job(*ours)), _theirs(stack, name, *(theirs or ours))) for _ in range(times)]

        for name, title, target in (("first_output", "Submit to first output", 2), ("delivery", "Engine to viewer", 1)):
            waits = rounds(name, [300])
            for share in (50, 99):
                pairs = [[percentile(side, share / 100) for side in pair] for pair in waits]
                yield from _compare(f"{title}, p{share}", pairs, "ms", target, lower_is_better=True)
        yield from _compare("Runs over 16 threads", rounds("runs_per_second", [50]), "/s", 2)
        # DBOS gets fewer events only so that its rounds take about as long as ours.
        yield from _compare("Events, 1 run", rounds("events_per_second", [1, 100_000], [1, 4000]), "/s", 20)
        yield from _compare("Events, 16 runs", rounds("events_per_second", [16, 6000], [16, 400]), "/s", 10)
        yield from _compare("Replay of 100,000 events", rounds("replay_per_second", [100_000], times=1), "/s", 2)
        yield from _accepts(stack, user)
