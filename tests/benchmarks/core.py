"""Start-up, latency, recovery and fan-out."""

import asyncio
import gc
import resource
import time
from contextlib import AsyncExitStack
from statistics import median

import uvloop

from tests.benchmarks.harness import Figure, median_milliseconds, megabytes, milliseconds, percentile, serving
from tests.benchmarks.load import Viewer
from tests.benchmarks.work import PACED, Work, delays
from tests.tools import keeper_pid
from useagent.journeys.user import read_events


def _new_thread(user):
    run = user.submit("echo ok")
    with user.socket(run["thread_id"], after=0) as viewer:
        read_events(viewer, lambda event: event["kind"] == "tool.output", [])


def _warm_start(stack):
    stack.stop()
    return milliseconds(stack.start)


def _recovery(stack, user, kill):
    """From the kill until a viewer has output that was written after it."""
    run = user.submit(PACED.format(100_000), engine="puppet")
    user.event(run, "message.delta")
    killed_at = time.time()
    kill()
    with user.socket(run["thread_id"], after=0) as viewer:
        read_events(viewer, lambda event: float(event["data"].get("text", 0)) > killed_at + 0.1, [])
    waited = (time.time() - killed_at) * 1000
    user.post(f"/runs/{run['id']}/cancel")
    assert len(user.events(run, "run.started")) == 1
    return waited


async def _crowd(work, size, count):
    thread_id = work.puppets[15]
    async with AsyncExitStack() as held:
        head = work.user.get(f"/threads/{thread_id}")["cursor"]
        viewers = [await held.enter_async_context(Viewer(work.user, thread_id, head)) for _ in range(size)]
        gc.disable()  # A pause of this process would count as a delay of every viewer.
        held.callback(gc.enable)
        work.user.submit(PACED.format(count), thread_id=thread_id)
        return [delay for each in await asyncio.gather(*(delays(v, count) for v in viewers)) for delay in each]


async def _idle_kilobytes(work, pid, count):
    before = megabytes(pid)
    head = work.user.get(f"/threads/{work.shells[1]}")["cursor"]
    async with AsyncExitStack() as held:
        for _ in range(count // 20):
            await asyncio.gather(
                *(held.enter_async_context(Viewer(work.user, work.shells[1], head)) for _ in range(20))
            )
        await asyncio.sleep(2)
        return (megabytes(pid) - before) * 1024 / count


def measure():
    resource.setrlimit(resource.RLIMIT_NOFILE, (20_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with serving(USEAGENT_MAX_SANDBOXES=60) as (stack, user):
        yield Figure("Warm serve, until ready", median(_warm_start(stack) for _ in range(3)), "ms", "under 2,000")
        time.sleep(2)
        yield Figure("A lone keeper", megabytes(keeper_pid(stack, user.run("true"))), "MB", "under 35")
        yield Figure(
            "A new thread's first output", median_milliseconds(lambda: _new_thread(user), 9), "ms", "under 300"
        )
        work = Work(stack, user)
        yield Figure("A reply's first output", median(uvloop.run(work.first_output(200))), "ms", "under 15")
        yield Figure(
            "`useagent ls`", median_milliseconds(lambda: stack.cli("ls").check_returncode(), 9), "ms", "under 200"
        )
        idle = uvloop.run(_idle_kilobytes(work, stack.children("web")[0].pid, 10_000))
        yield Figure("Each of 10,000 idle sockets", idle, "KB", "under 40")
        crowd = percentile(uvloop.run(_crowd(work, 1000, 300)), 0.99)
        yield Figure("1,000 viewers at 100 events/s, p99", crowd, "ms", "under 100")
        kills = {"Daphne": lambda: stack.children("web")[0].kill(), "the whole backend": stack.restart}
        for name, kill in kills.items():
            waited = median(_recovery(stack, user, kill) for _ in range(3))
            yield Figure(f"SIGKILL of {name} to output flowing", waited, "ms", "under 1,500")
