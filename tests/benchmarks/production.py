"""Failover, checkpoints, the cost of an idle install, and the sizes that operators plan with."""

import os
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.benchmarks.harness import Figure, megabytes, milliseconds, serving
from tests.replicas.trio import trio
from tests.storage.looking import save
from tests.tools import query, workspace
from useagent.journeys.stack import until
from useagent.journeys.user import User, read_events

IDLE_SECONDS = 20
TICKING = "while :; do date +%s.%N; sleep 0.01; done"


def measure():
    with serving() as (stack, user):
        yield from idle(stack)
        yield from sizes(stack, user)
        yield from checkpoint(stack, user)
    with tempfile.TemporaryDirectory(prefix="useagent-bench-") as folder, trio(Path(folder)) as replicas:
        gaps = [failover(replicas) for _ in range(3)]
    yield Figure("SIGKILL of a replica to new output elsewhere, worst of 3", max(gaps), "ms", "under 2,000")


def idle(stack):
    until(lambda: len(query(stack, "SELECT 1 FROM core_process")) == 2)
    time.sleep(3)
    supervisor = psutil.Process(stack.process.pid)
    everything = [supervisor, *supervisor.children(recursive=True)]
    before = cpu_seconds(everything)
    time.sleep(IDLE_SECONDS)
    everything = [each for each in everything if each.is_running()]
    share = 100 * (cpu_seconds(everything) - before) / IDLE_SECONDS
    yield Figure("Idle install with PostgreSQL: CPU", share, "% of a core", "under 2")
    yield Figure("Idle install with PostgreSQL: memory", megabytes(*(p.pid for p in everything)), "MB", "under 350")
    [(connections,)] = query(stack, "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'")
    yield Figure("Idle install: database connections", connections, "")


def cpu_seconds(processes):
    """With that of ended children, as PostgreSQL's short-lived workers are."""
    return sum(sum(each.cpu_times()[:4]) for each in processes)


def sizes(stack, user):
    def stored():
        return query(stack, "SELECT pg_database_size(current_database())")[0][0]

    first, before = user.run("say('x')", engine=user.add_puppet()), stored()
    user.event(user.reply(first, "for n in range(20000): say('a few words ')"), "run.sealed")
    yield Figure("Database growth for each streamed chunk", (stored() - before) / 20_000, "bytes")


def checkpoint(stack, user):
    run = user.run("true")
    folder = workspace(stack, run)
    # Half does not compress, and half is ten thousand files that do.
    (folder / "build.bin").write_bytes(os.urandom(250 * 10**6))
    for number in range(10_000):
        (folder / f"{number // 100}").mkdir(exist_ok=True)
        (folder / f"{number // 100}/{number}.txt").write_text(os.urandom(1250).hex() * 10)
    os.sync()
    [web], peaks, over = stack.children("web"), {"web": [], "keeper": [0]}, threading.Event()

    def watch():
        while not over.wait(0.05):
            peaks["web"].append(web.memory_info().rss)
            peaks["keeper"] += [resident(pid) for pid in stack.keepers().values()]

    watcher, before = threading.Thread(target=watch), web.memory_info().rss
    watcher.start()
    saved = []
    paused = milliseconds(lambda: saved.append(save(user, run, "pause")))
    resumed = milliseconds(lambda: saved.append(user.reply(run, "find . -type f | wc -l")))
    over.set()
    watcher.join()
    assert (saved[0]["status"], saved[1]["result"]) == ("saved", "10001\n"), saved
    yield Figure("Checkpoint of a 500 MB workspace", paused / 1000, "s", "under 10")
    yield Figure("Resuming from it", resumed / 1000, "s")
    yield Figure("Meanwhile, the web process's growth", (max(peaks["web"]) - before) / 2**20, "MB", "flat")
    yield Figure("Meanwhile, the keeper's peak", max(peaks["keeper"]) / 2**20, "MB", "flat")


def resident(pid):
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def failover(replicas):
    replicas.start()
    user = replicas.users()[0]
    run = user.submit(TICKING)
    user.event(run, "tool.output")
    host = replicas.host_of(run)
    viewer = User(next(each for each in replicas.stacks if each is not host).url, replicas.key)
    with viewer.socket(run["thread_id"], after=0) as socket:
        killed_at = time.time()
        host.process.kill()

        def is_new(event):
            # The line was printed when the replica's processes had all had time to die.
            return event["kind"] == "tool.output" and float(event["data"]["text"].split()[-1]) > killed_at + 0.05

        read_events(socket, is_new, [])
        gap = (time.time() - killed_at) * 1000
    host.process.wait()
    viewer.post(f"/runs/{run['id']}/cancel")
    viewer.wait(run)
    return gap
