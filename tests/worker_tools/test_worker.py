import asyncio
import enum
import json
import signal
import sys
import threading
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

import pytest

from useagent import ApiError, AsyncClient, Client, TerminalToolError, ToolContext, Worker, tool
from useagent.journeys.stack import until


class Size(enum.Enum):
    SMALL = "small"


@dataclass
class Order:
    size: Size
    due: date


def test_the_schema_comes_from_type_hints_and_the_body_gets_those_types(serve, client, user):
    @tool
    def order(what: Order, context: ToolContext, count: Annotated[int, "How many."] = 1, tags: list[str] = ["a"]):  # noqa: B006
        """Order something."""
        return {"what": what, "year": what.due.year, "count": count, "tags": tags, "key": context.idempotency_key}

    serve(order)
    defined = user.get("/tools/order")
    assert (defined["description"], defined["input_schema"]["required"]) == ("Order something.", ["what"])
    assert defined["input_schema"]["properties"]["count"] == {
        "type": "integer",
        "default": 1,
        "description": "How many.",
    }
    what = {"size": "small", "due": "2030-01-02"}
    task = client.task("order", {"what": what}).wait(raise_on_stall=False)
    assert task.output == {"what": what, "year": 2030, "count": 1, "tags": ["a"], "key": task.id}
    with pytest.raises(ApiError, match=r"input\.what\.size"):
        client.task("order", {"what": {**what, "size": "huge"}})
    unfit = client.task("order", {"what": {**what, "due": "soon"}})
    assert "$.what.due" in unfit.wait(raise_on_stall=False).failure["message"]


def test_a_function_that_cannot_be_a_tool_is_refused_where_it_is_marked():
    def takes_a_thread(thread: threading.Thread): ...

    with pytest.raises(TypeError, match="takes_a_thread cannot take its input as JSON"):
        tool(takes_a_thread)
    with pytest.raises(TypeError, match="cannot be given by name"):
        tool(lambda *things: None)
    with pytest.raises(TypeError, match="unknown option: retries"):
        tool(retries=3)(lambda: None)


def test_only_the_server_retries_and_the_key_stays_the_same(serve, user):
    seen = []

    @tool(retry_count=5, retry_policy="exponential_backoff", retry_delay_seconds=0.01)
    async def flaky(context: ToolContext):
        seen.append((context.attempt, context.idempotency_key))
        if context.attempt < 3:
            raise ConnectionError("Not yet.")
        return "done"

    async def call():
        async with AsyncClient(user.url, user.key) as client:
            return await (await client.task("flaky")).wait(raise_on_stall=False)

    serve(flaky)
    task = asyncio.run(call())
    assert (task.output, seen) == ("done", [(1, task.id), (2, task.id), (3, task.id)])
    assert task.attempts[0]["failure"]["message"] == "ConnectionError: Not yet."
    assert "in flaky" in task.attempts[0]["log"]


def test_each_way_for_a_body_to_go_wrong_is_named_and_the_worker_goes_on(serve, client):
    def refuse():
        raise TerminalToolError("No such account.")

    ways = {
        "refuse": refuse,
        "exit": sys.exit,
        "object": object,
        "deep": lambda: json.loads("[" * 300 + "]" * 300),
        "nan": lambda: float("nan"),
        "huge": lambda: "x" * 2**20,
    }

    @tool(retry_count=1, retry_delay_seconds=0)
    def wrong(way: str):
        return ways[way]()

    serve(wrong, concurrency=1)
    tasks = {way: client.task("wrong", {"way": way}).wait(raise_on_stall=False) for way in ways}
    assert {way: [each["failure"]["code"] for each in task.attempts] for way, task in tasks.items()} == {
        "refuse": ["worker_error"],
        "exit": ["worker_error"] * 2,
        "object": ["result_not_json"],
        "deep": ["result_not_json"],
        "nan": ["result_not_json"],
        "huge": ["result_too_large"],
    }
    assert tasks["refuse"].failure == {"code": "terminal_error", "message": "No such account."}


@pytest.mark.journey
def test_a_body_that_works_silently_for_five_leases_has_one_attempt(serve, client):
    @tool(response_timeout_seconds=3, retry_delay_seconds=0)
    async def quiet():
        time.sleep(15.1)  # It even blocks its event loop.

    serve(quiet), serve(quiet)
    task = client.task("quiet").wait(raise_on_stall=False)
    assert [attempt["status"] for attempt in task.attempts] == ["completed"]


def test_sync_and_async_bodies_learn_of_cancellation(serve, client):
    heard = set()

    @tool(response_timeout_seconds=1.5)
    def looks(context: ToolContext):
        heard.add(("looks", context.wait(60), context.cancelled))

    @tool(response_timeout_seconds=1.5)
    async def awaits():
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            heard.add("awaits")
            raise

    serve(looks, awaits)
    for task in (client.task("looks"), client.task("awaits")):
        until(lambda task=task: task.refresh().status == "running")
        assert task.cancel().status == "cancelled"
    until(lambda: heard == {("looks", True, True), "awaits"})


def test_a_revoked_key_stops_the_worker_with_the_cause(user):
    key = user.post("/keys", name="worker", scopes=["tools:*"])
    worker = Worker([tool(name="job")(lambda: None)], client=Client(user.url, key["key"])).start()
    user.http.delete(f"/keys/{key['id']}")
    user.post("/tools/job/tasks")
    until(lambda: not any(thread.name == "useagent_poll" for thread in threading.enumerate()))
    with pytest.raises(ApiError, match="revoked"):
        worker.stop()


@pytest.mark.journey
@pytest.mark.parametrize("point", ["tools.after_claim", "tools.before_result"])
def test_a_backend_crash_costs_no_attempt(serve, client, stack, point):
    calls = []
    serve(tool(name="job", retry_count=0, response_timeout_seconds=600)(lambda: calls.append(1)))
    armed = stack.arm(point)
    task = client.task("job").wait(60, raise_on_stall=False)
    assert (task.status, len(task.attempts), calls, armed.exists()) == ("completed", 1, [1], False)


GATED = """
import os, pathlib, time
from useagent import ToolContext, tool

@tool(response_timeout_seconds=float(os.environ["LEASE"]), retry_delay_seconds=0)
def job(context: ToolContext):
    with open("keys", "a") as keys:
        print(context.idempotency_key, file=keys)
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return "from A"
"""


@pytest.fixture
def gated(spawn, stack, user, client, tmp_path):
    """A `useagent worker` process that is in the middle of a task."""

    def start(lease):
        (tmp_path / "gated.py").write_text(GATED)
        process = spawn(*stack.command, "worker", "gated", "--id", "A", "--concurrency", "1", LEASE=str(lease))
        until(lambda: user.get("/workers")["results"])
        task = client.task("job")
        until(lambda: (tmp_path / "keys").exists() and (tmp_path / "keys").read_text())
        return process, task

    return start


def test_a_frozen_workers_late_result_changes_nothing(gated, user, by_hand, tmp_path):
    process, task = gated(lease=1)
    process.send_signal(signal.SIGSTOP)
    until(lambda: task.refresh().status == "queued")
    user.http.patch("/tools/job", json={"response_timeout_seconds": 600})
    retry = by_hand("B").take("job")
    by_hand("B").report(retry, outputData="from B")
    settled = task.wait()
    (tmp_path / "go").touch()
    process.send_signal(signal.SIGCONT)
    process.terminate()
    assert process.wait(60) == 0
    assert by_hand("A").report({"taskId": f"{task.id}.1.1"}, outputData="from A").status_code == 200
    assert task.refresh() == settled and settled.output == "from B"
    assert [(each["worker"], each["status"]) for each in settled.attempts] == [("A", "timed_out"), ("B", "completed")]
    keys = {*(each["idempotency_key"] for each in settled.attempts), retry["correlationId"]}
    assert keys == {(tmp_path / "keys").read_text().strip()}


def test_sigterm_finishes_what_is_in_hand_and_takes_no_more(gated, client, tmp_path):
    process, task = gated(lease=60)
    behind = client.task("job")
    process.terminate()
    status = Path(f"/proc/{process.pid}/status")
    caught = 1 << signal.SIGTERM - 1  # Its handler takes itself away.
    until(lambda: not int(status.read_text().partition("SigCgt:")[2].split()[0], 16) & caught)
    (tmp_path / "go").touch()
    assert process.wait(60) == 0
    assert (task.refresh().output, behind.refresh().attempts) == ("from A", [])
