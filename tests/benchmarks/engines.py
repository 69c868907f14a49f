"""What we add to a real engine: Claude Code against the scripted model, beside the same engine started by hand."""

import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from apps.engines import inside
from apps.engines.catalog import PACKAGED, RELAY
from apps.sandboxes.keeper.acp import CLIENT
from tests.benchmarks.harness import ENGINES, Figure, median_milliseconds, serving
from tests.engines.caller import add_caller
from tests.tools import kill_keeper
from useagent.journeys.model import ScriptedModel
from useagent.journeys.user import read_events

ENGINE, MODEL = PACKAGED["claude"], "claude-opus-5-5"
ROUNDS, REPLIES = 7, 10
#: It runs both here and in the sandbox. The request is as large as a long conversation's.
FIRST_TOKEN = """
import json, statistics, time
def first_token(connection, path, key):
    body = json.dumps({"model": "scripted", "stream": True, "messages": [], "padding": "x" * 200_000}).encode()
    times = []
    for _ in range(200):
        began = time.perf_counter()
        connection.request("POST", path, body, {"Authorization": f"Bearer {key}"})
        answer = connection.getresponse()
        assert answer.readline().startswith(b"data:")
        times.append((time.perf_counter() - began) * 1000)
        answer.read()
        time.sleep(0.02)
    return statistics.median(times)
"""


@contextmanager
def by_hand(model):
    """Starts the engine as the keeper would, with no sandbox and no relay. Gives a function that takes a turn."""
    start = ENGINE.start(f"{inside.ENGINES}/{ENGINE.folder}/node_modules", MODEL, "anthropic")
    start = json.loads(json.dumps(start).replace(inside.ENGINES, str(ENGINES)).replace(RELAY, model.url))
    with tempfile.TemporaryDirectory() as home:
        env = {**start["env"], "HOME": home, "PATH": "/usr/bin:/bin", "ANTHROPIC_API_KEY": model.key}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(start["command"], env=env, cwd=home, text=True, bufsize=1, **pipes) as engine:
            numbers = itertools.count()

            def ask(method, params):
                engine.stdin.write(
                    json.dumps({"jsonrpc": "2.0", "id": next(numbers), "method": method, "params": params}) + "\n"
                )
                return next(said for said in map(json.loads, engine.stdout) if "method" not in said)["result"]

            ask("initialize", CLIENT)
            session = {"sessionId": ask("session/new", {"cwd": home, "mcpServers": []})["sessionId"]}
            for method, params in start["setup"]:
                ask(method, session | params)
            yield lambda: ask("session/prompt", session | {"prompt": [{"type": "text", "text": "Hi"}]})


def turns_by_hand(model):
    began = time.perf_counter()
    with by_hand(model) as turn:
        turn()
        return (time.perf_counter() - began) * 1000, median_milliseconds(turn, REPLIES)


def turns_with_us(stack, user):
    """Each turn is timed from the request until a viewer hears that it has ended."""
    seen = []

    def ends(event):
        return event["kind"] == "run.finished"

    def reply():
        user.submit("Hi", thread_id=run["thread_id"])
        read_events(viewer, ends, seen)

    began = time.perf_counter()
    run = user.submit("Hi", engine=ENGINE.name)
    with user.socket(run["thread_id"], after=0) as viewer:
        read_events(viewer, ends, seen)
        cold = (time.perf_counter() - began) * 1000
        warm = median_milliseconds(reply, REPLIES)
    assert [event["data"]["status"] for event in filter(ends, seen)] == ["completed"] * (REPLIES + 1)
    kill_keeper(stack, run)
    return cold, warm


def measure() -> Iterator[Figure]:
    os.environ["USEAGENT_ENGINES_DIR"] = str(ENGINES)
    with serving() as (stack, user), ScriptedModel() as model:
        model.connect(user, ENGINE.name)
        turns_with_us(stack, user)
        rounds = [(*turns_by_hand(model), *turns_with_us(stack, user)) for _ in range(ROUNDS)]
        cold, warm, our_cold, our_warm = map(statistics.median, zip(*rounds, strict=True))
        yield Figure("Claude Code by hand, cold turn", cold, "ms")
        yield Figure("Added to a cold turn", our_cold - cold, "ms", "under 300")
        yield Figure("Claude Code by hand, warm turn", warm, "ms")
        yield Figure("Added to a warm turn", our_warm - warm, "ms", "under 20")

        here = {}
        exec(FIRST_TOKEN, here)
        direct = here["first_token"](HTTPConnection("127.0.0.1", model.server_port), "/v1/chat/completions", model.key)
        asked = "say(str(first_token(HTTPConnection('127.0.0.1:7411'), '/model/chat/completions', '')))"
        relayed = float(user.run(FIRST_TOKEN + asked, engine=add_caller(user, model))["result"])
        yield Figure("Added by the relay to the first token", relayed - direct, "ms", "under 5")
