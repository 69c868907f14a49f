"""Fan-out, a large artifact's memory, and recall among many memories."""

import threading
from contextlib import contextmanager

import psutil

from tests.benchmarks.harness import Figure, median_milliseconds, milliseconds, serving
from tests.gateway import answers, call
from tests.tools import keeper_pid, query

CHILDREN = 20
ARTIFACT_BYTES = 200_000_000
MEMORIES = 100_000
#: Twelve words each, from 20,000 that are as unevenly common as those of a language, and one word that all have.
FILL = """
    INSERT INTO memory_memory (id, created_at, updated_at, organization_id, creator, text, folded)
    SELECT gen_random_uuid(), now(), now(), %s, 'bench', text, text FROM (
        SELECT 'project ' || n || ' ' || string_agg('w' || floor(20000 ^ random()), ' ') AS text
        FROM generate_series(1, %s) n, generate_series(1, 12) GROUP BY n
    ) made
"""
QUERIES = {
    "a rare word": "w15000",
    "a word that all have": "project",
    "twelve common words": "project " + " ".join(f"w{n}" for n in range(1, 12)),
}


def measure():
    with serving(USEAGENT_MAX_SANDBOXES=CHILDREN + 4) as (stack, user):
        yield from _fan_out(user)
        yield from _artifact(stack, user)
        yield from _recall(stack, user)


def _fan_out(user):
    def fan_out(count):
        spawn = call("spawn_children", prompts=["cat seed"] * count)
        joined = answers(user.run(f"echo hello > seed; {spawn}; {call('wait_for_children')}"))[1]["children"]
        assert [child["result"] for child in joined] == ["hello\n"] * count

    fan_out(1)
    seconds = milliseconds(lambda: fan_out(CHILDREN)) / 1000
    yield Figure(f"{CHILDREN} shell children, from a copied workspace, fanned out and joined", seconds, "s", "under 5")


@contextmanager
def _growth(processes):
    """Gives a list, to which each process's greatest gain in resident megabytes is added."""
    before = {process: process.memory_info().rss for process in processes}
    most, over, gains = dict(before), threading.Event(), []

    def watch():
        while not over.wait(0.01):
            most.update({process: max(most[process], process.memory_info().rss) for process in processes})

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield gains
    finally:
        over.set()
        watcher.join()
    gains += [(most[process] - before[process]) / 1e6 for process in processes]


def _artifact(stack, user):
    first = user.run(
        f"head -c {ARTIFACT_BYTES} /dev/urandom > big; echo > small; {call('publish_artifact', path='small')}"
    )
    with _growth([*stack.children("web"), psutil.Process(keeper_pid(stack, first))]) as gains:
        [made] = answers(user.reply(first, call("publish_artifact", path="big")))
        with user.http.stream("GET", made["url"]) as download:
            assert sum(map(len, download.iter_raw())) == ARTIFACT_BYTES
        back = call("fetch_artifact", artifact_id=made["artifact_id"], path="back")
        assert user.reply(first, f"{back} && cmp big back")["status"] == "completed"
    yield Figure("Most memory that a process gains as a 200 MB artifact goes up and down", max(gains), "MB", "under 30")


def _recall(stack, user):
    query(stack, FILL, user.get("/me")["organization_id"], MEMORIES)
    query(stack, "ANALYZE memory_memory")
    for name, words in QUERIES.items():
        assert len(user.get("/memories", q=words, limit=10)["results"]) > 0
        took = median_milliseconds(lambda words=words: user.get("/memories", q=words, limit=10), 21)
        yield Figure(f"Recall among {MEMORIES:,} memories over HTTP, {name}, p50", took, "ms", "under 50")
