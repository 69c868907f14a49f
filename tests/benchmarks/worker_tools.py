"""Tools on workers, and the start of a client command."""

import asyncio
import json
import os
import queue
import statistics
import subprocess
import time
from pathlib import Path

import uvloop

from tests.benchmarks.harness import Figure, median_milliseconds, percentile, serving
from tests.tools import query
from useagent import Client, Worker, tool
from useagent.journeys.stack import until

TASKS = 10_000
CALLERS = 64
STORED = 1_000_000
FILL = """
    INSERT INTO tools_task (
        id, created_at, organization_id, name, domain, creator, key, input, status, attempts, worker, pinned_to,
        finished_at
    )
    SELECT lpad(to_hex(n), 32, '0')::uuid, now(), organization_id, name, '', '', '', '{}', 'completed', '[]', '', '',
        now()
    FROM tools_tool, generate_series(1, %s) n WHERE name = 'timed'
"""


@tool
def empty():
    pass


def measure():
    with serving() as (stack, user), Client(user.url, user.key) as client:
        yield Figure(
            "Start of `useagent ls`, to its exit", median_milliseconds(lambda: stack.cli("ls"), 11), "ms", "under 200"
        )
        fresh = _delays(client)
        yield Figure("Task started to a waiting worker's body, median", statistics.median(fresh), "ms", "under 10")
        yield Figure("Task started to a waiting worker's body, p99", percentile(fresh, 0.99), "ms")
        single = _rate(stack, user, lambda: uvloop.run(_start_all(stack.port, user.key)))
        yield Figure("Empty tasks run and reported, each started by its own request", single, "/s", "at least 1,500")
        batched = _rate(stack, user, lambda: [client.tasks("empty", [{}] * 500) for _ in range(TASKS // 500)])
        yield Figure("Empty tasks run and reported, started 500 to a request", batched, "/s", "at least 1,500")
        query(stack, FILL, STORED)
        query(stack, "CHECKPOINT")
        name = f"Task started to body with {STORED:,} finished tasks stored, median"
        yield Figure(name, statistics.median(_delays(client)), "ms", "no slower")


def _delays(client):
    """From before the request that starts the task."""
    began, delays = queue.SimpleQueue(), []
    with Worker([tool(name="timed")(lambda: began.put(time.perf_counter()))], client=client):
        for _ in range(300):
            time.sleep(0.015)  # For the worker to be waiting again.
            sent = time.perf_counter()
            client.task("timed")
            delays.append((began.get(timeout=30) - sent) * 1000)
    return delays[50:]


def _rate(stack, user, start):
    """From the first start to the last stored result, with one `useagent worker` process. Each task has a key."""
    command = [*stack.command, "worker", "tests.benchmarks.worker_tools", "--concurrency", "64"]
    query(stack, "TRUNCATE tools_task, tools_poller")
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=stack.env, stderr=subprocess.DEVNULL) as worker:
        try:
            until(lambda: any(f":{worker.pid}:" in each["worker"] for each in user.get("/workers")["results"]))
            began = time.time()
            start()
            until(lambda: not query(stack, "SELECT 1 FROM tools_task WHERE due_at IS NOT NULL LIMIT 1"), 300)
        finally:
            worker.terminate()
    [(count, last)] = query(stack, "SELECT count(*), max(finished_at) FROM tools_task WHERE status = 'completed'")
    assert count == TASKS
    return TASKS / (last.timestamp() - began)


async def _start_all(port, key):
    """On bare sockets, because the callers share the machine with what they measure."""
    numbers = iter(range(TASKS))
    head = f"POST /api/v1/tools/empty/tasks HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\n"

    async def caller():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in numbers:
            writer.write(f"{head}Idempotency-Key: {os.urandom(16).hex()}\r\nContent-Length: 2\r\n\r\n{{}}".encode())
            length = (await reader.readuntil(b"\r\n\r\n")).lower().partition(b"content-length:")[2].split()[0]
            assert json.loads(await reader.readexactly(int(length)))["tool"] == "empty"
        writer.close()

    await asyncio.gather(*(caller() for _ in range(CALLERS)))
