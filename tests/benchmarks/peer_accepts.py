"""DBOS gets the fastest of three ways to enqueue, chosen afresh for each number of clients."""

import socket
import subprocess

import uvloop

from tests.benchmarks._peer import ROUNDS, command, compare
from tests.benchmarks.harness import serving
from tests.benchmarks.load import accepts_per_second
from tests.tools import query
from useagent.journeys.stack import free_port, until

WAYS = ("queue", "client", "blocking")


def _listening(port):
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


def _rate(port, key, clients, seconds=2):
    return uvloop.run(accepts_per_second(port, key, clients, seconds))


def measure():
    with serving(USEAGENT_MAX_QUEUED=10**7) as (stack, user):
        query(stack, "UPDATE accounts_organization SET paused = true")
        port = free_port()
        with subprocess.Popen(command(stack, "serve", port)) as server:
            try:
                until(lambda: _listening(port))
                for clients, target in ((1, 1), (16, 2), (64, 2)):
                    _, way = max((_rate(port, each, clients, 0.7), each) for each in WAYS)
                    pairs = [(_rate(stack.port, user.key, clients), _rate(port, way, clients)) for _ in range(ROUNDS)]
                    yield from compare(f"Accepts, {clients} at once (DBOS by {way})", pairs, "/s", target)
            finally:
                server.kill()
