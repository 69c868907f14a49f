"""The matrix's time, and what clients notice of an activation."""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
from websockets.exceptions import WebSocketException

from apps.releases import build
from apps.releases.pointer import Pointer, Shelf
from tests.benchmarks.harness import ENGINES, Figure, milliseconds, serving
from tests.releases.source import Source, is_new
from tests.tools import owner_of
from useagent.journeys.stack import Stack, until
from useagent.journeys.user import read_events

CLIENTS, VIEWERS = 4, 20


def matrix():
    with tempfile.TemporaryDirectory() as home:
        stack, done = Stack(Path(home), USEAGENT_ENGINES_DIR=ENGINES), []
        assert stack.cli("engines", "install", "opencode").returncode == 0
        taken = milliseconds(lambda: done.append(stack.cli("release", "verify", "--engine=opencode")))
    assert done[0].stdout.count("  ok ") == 22, done[0].stdout + done[0].stderr
    yield Figure("The 22 cases on OpenCode, with their server's first start", taken / 1000, "s", "under 180")


def ask(stack, done):
    """Each request's time, or None if it failed. It keeps its connection, and never tries again."""
    user, times = owner_of(stack), []
    thread_id = user.submit("true")["thread_id"]
    while not done.wait(0.05):
        for method, body in (("POST", {"prompt": "true", "thread_id": thread_id}), ("GET", None)):
            times.append(None)
            with suppress(httpx.HTTPError):
                answer = user.http.request(method, "/runs?limit=1", json=body).raise_for_status()
                times[-1] = answer.elapsed.total_seconds()
    return times


def watch(user, run, done):
    """The longest wait for an event, from a run that gives ten a second. It resumes by cursor."""
    seen, longest, heard_at = [], 0, time.monotonic()
    while not done.is_set():
        with suppress(OSError, WebSocketException), user.socket(run["thread_id"], after=len(seen)) as socket:
            while not done.is_set():
                read_events(socket, lambda event: True, seen)
                longest, heard_at = max(longest, time.monotonic() - heard_at), time.monotonic()
    assert [event["cursor"] for event in seen] == list(range(1, len(seen) + 1))
    return max(longest, time.monotonic() - heard_at)


def activation():
    """The lane's own build and switch, without its proofs."""
    with serving() as (stack, user), tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(32) as threads:
        shelf, source, done = Shelf(stack.home), Source(Path(folder)), threading.Event()
        source.mark()
        taken = milliseconds(lambda: build.build(shelf, "new", build.choose(source.folder, "HEAD")))
        yield Figure("Building a release", taken / 1000, "s")
        run = user.submit("while :; do echo tick; sleep 0.1; done")
        user.wait_for_output(run, "tick")
        clients = [threads.submit(ask, stack, done) for _ in range(CLIENTS)]
        viewers = [threads.submit(watch, user, run, done) for _ in range(VIEWERS)]
        try:
            shelf.point(Pointer("new", ""))
            switch = milliseconds(lambda: until(lambda: shelf.serving().release == "new"))
            until(lambda: len(stack.children("web")) == 1)
            assert is_new(stack)
        finally:
            done.set()
        times, waits = [each for client in clients for each in client.result()], [each.result() for each in viewers]
    yield Figure("Activation, until the new release serves", switch / 1000, "s")
    yield Figure(f"Failed requests during activation, of {len(times):,}", times.count(None), "requests", "0")
    yield Figure("The slowest request during activation", max(filter(None, times)) * 1000, "ms")
    yield Figure(f"The longest that any of {VIEWERS} viewers went without an event", max(waits), "s", "under 2")


def measure():
    yield from activation()
    yield from matrix()
