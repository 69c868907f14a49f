"""What operators plan with: a sandbox's memory with each real engine, the database's growth, and connections."""

import os
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.benchmarks.harness import ENGINES, Figure, megabytes, serving
from tests.tools import keeper_pid, kill_keeper, query
from useagent.journeys import model as scripted
from useagent.journeys.script import say, shell
from useagent.journeys.stack import until

RUNS, CALLS, CLIENTS = 1000, 100, 32
CONNECTIONS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"


def measure():
    os.environ["USEAGENT_ENGINES_DIR"] = str(ENGINES)
    with serving(USEAGENT_MAX_SANDBOXES=4) as (stack, owner), scripted.ScriptedModel() as model:
        yield from short_runs(stack, owner)
        for engine in scripted.ENGINES:
            user = owner.in_new_organization()
            model.connect(user, engine)
            yield from memory(stack, user, model, engine)
            if engine == "claude":
                yield from tool_calls(stack, user, model)


def stored(stack):
    """Bytes with indexes, and events, once all has been canonicalized."""
    until(lambda: not query(stack, "SELECT 1 FROM core_outboxrow"))
    return query(stack, "SELECT pg_database_size(current_database()), count(*) FROM events_event")[0]


def short_runs(stack, user):
    threads = [user.run("echo ok") for _ in range(4)]
    before, peak = stored(stack)[0], 0
    with ThreadPoolExecutor(CLIENTS) as pool:
        asked = [pool.submit(user.reply, threads[number % 4], "echo ok") for number in range(RUNS)]
        while not asked[-1].done():
            peak = max(peak, query(stack, CONNECTIONS)[0][0])
    assert {each.result()["result"] for each in asked} == {"ok\n"}
    yield Figure("Database growth for each run of `echo ok`", (stored(stack)[0] - before) / RUNS, "bytes")
    yield Figure(f"Database connections with {CLIENTS} busy clients, peak", peak, "")


def memory(stack, user, model, engine):
    """The keeper and all below it, between turns. Sandboxes share the pages of an engine's program."""
    runs, totals = [], []
    for _ in range(2):
        runs.append(user.run(model.script(shell("echo ok"), say("Done.")), engine=engine))
        assert runs[-1]["result"] == "Done.", runs[-1]
        keepers = [psutil.Process(keeper_pid(stack, run)) for run in runs]
        totals.append(megabytes(*(each.pid for top in keepers for each in (top, *top.children(recursive=True)))))
    yield Figure(f"A sandbox with {engine}", totals[0], "MB")
    yield Figure(f"A second with {engine}", totals[1] - totals[0], "MB")
    for run in runs:
        kill_keeper(stack, run)


def tool_calls(stack, user, model):
    before = stored(stack)
    calls = (shell(f"head -c 750 /dev/urandom | base64 # {number}") for number in range(CALLS))
    assert user.wait(user.submit(model.script(*calls, say("Done.")), engine="claude"), 600)["result"] == "Done."
    size, events = (now - then for now, then in zip(stored(stack), before, strict=True))
    yield Figure("Database growth for each of Claude Code's tool calls that prints 1 KB", size / CALLS, "bytes")
    yield Figure("The same, for each event", size / events, "bytes")
