import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import psutil
import psycopg
import pytest

from tests.tools import query
from useagent import ApiError, WorkerStallError, tool
from useagent.journeys.stack import until


def test_a_key_gives_one_task_however_it_is_sent(user, client):
    user.put("/tools/job")
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda _: client.task("job", {"n": 1}, key="k").id, range(16)))) == 1
    with pytest.raises(ApiError, match="different task"):
        client.task("job", {"n": 2}, key="k")
    large = {"text": "x" * 100_000}
    assert client.task("job", large, key="l").id == client.task("job", large, key="l").id
    assert len(user.get("/tasks")["results"]) == 2


def test_a_batch_starts_whole_or_not_at_all_and_only_once(user, client, serve):
    @tool
    def square(n: int):
        return n * n

    serve(square)
    with pytest.raises(ApiError, match=r"Task 1 of the batch: input\.n"):
        client.tasks("square", [{"n": 1}, {"n": "two"}])
    assert user.get("/tasks")["results"] == []
    first, again = (client.tasks("square", [{"n": n} for n in range(30)], key="k") for _ in range(2))
    assert [each.id for each in first] == [each.id for each in again]
    assert [each.wait(raise_on_stall=False).output for each in first] == [n * n for n in range(30)]


def test_each_task_goes_to_one_of_many_waiting_workers_in_its_domain(user, client, by_hand):
    user.put("/tools/job")
    elsewhere = client.task("job", domain="other")
    with ThreadPoolExecutor(12) as threads:
        taken = [threads.submit(by_hand(f"w{n}").take, "job") for n in range(12)]
        until(lambda: len(user.get("/workers")["results"]) == 12)
        started = {client.task("job").id for _ in range(12)}
    assert {each.result()["correlationId"] for each in taken} == started
    assert by_hand().take("job", domain="other")["correlationId"] == elsewhere.id


def test_a_worker_that_hung_up_is_given_nothing(user, client, by_hand, stack):
    user.put("/tools/job")
    asked = f"GET /conductor/api/tasks/poll/batch/job?timeout=60000 HTTP/1.1\r\nX-Authorization: {user.key}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", stack.port)) as line:
        line.sendall(asked.encode())
        until(lambda: user.get("/workers")["results"])
    task = client.task("job")
    by_hand().take("job")
    assert [attempt["worker"] for attempt in task.refresh().attempts] == ["by-hand"]


def test_a_poll_sent_again_gets_its_task_though_that_is_locked(user, client, by_hand, stack):
    user.put("/tools/job")
    task, worker = client.task("job"), by_hand()
    given = worker.take("job", pollId="lost")
    with psycopg.connect(stack.database_url) as holder:
        holder.execute("SELECT 1 FROM tools_task WHERE id = %s FOR UPDATE", [task.id])
        assert worker.poll("job", pollId="lost", again="true") == [given]


def test_an_unpolled_task_is_flagged_and_then_fails_for_want_of_a_worker(user, client, by_hand):
    user.put("/tools/job")
    by_hand("gone").poll("job", domain="lab")
    until(lambda: user.get("/workers")["results"])
    task = client.task("job", domain="lab")
    with pytest.raises(WorkerStallError, match=r"tool job in domain lab\. The last was gone") as raised:
        task.wait()
    assert (raised.value.task_id, raised.value.last_poller) == (task.id, "gone")
    assert [each["id"] for each in user.get("/tasks", stalled="true")["results"]] == [task.id]
    user.put("/tools/job", poll_timeout_seconds=0.2)
    assert client.task("job").wait(raise_on_stall=False).failure["code"] == "no_worker"


@pytest.mark.parametrize(
    ("output", "code"),
    [
        (json.dumps("x" * 2**20), "result_too_large"),
        (json.dumps("x" * 6_000_000), "result_too_large"),
        ('{"a": NaN}', "result_not_json"),
        ("[" * 100 + "]" * 100, "result_not_json"),
        ("[" * 100_000, "result_not_json"),
    ],
    ids=["over", "far over", "nan", "deep", "broken"],
)
def test_a_result_that_cannot_be_kept_fails_its_attempt_by_name(user, client, by_hand, output, code):
    user.put("/tools/job")
    task, worker = client.task("job"), by_hand()
    body = f'{{"outputData": {output}, "status": "COMPLETED", "taskId": "{worker.take("job")["taskId"]}"}}'
    assert worker.http.post("/tasks", content=body).status_code == 200
    ended = task.wait()
    assert (ended.failure["code"], [each["failure"]["code"] for each in ended.attempts]) == ("terminal_error", [code])


def test_unstorable_text_in_a_result_gets_a_visible_substitute(user, client, by_hand):
    user.put("/tools/job")
    task, worker = client.task("job"), by_hand()
    report = {"taskId": worker.take("job")["taskId"], "status": "COMPLETED", "outputData": {"a\0": "\ud800"}}
    worker.http.post("/tasks", content=json.dumps(report))
    assert task.wait().output == {"a\ufffd": "\ufffd"}


def test_a_workers_key_serves_only_its_tools_and_only_until_revoked(user, stranger, client, by_hand):
    key = user.post("/keys", name="worker", scopes=["tools:job"])
    limited = by_hand(key=key["key"])
    user.put("/tools/job"), user.put("/tools/other")
    client.task("job"), client.task("other")
    others = by_hand().take("other")
    assert limited.http.get("/tasks/poll/batch/other").status_code == 403
    assert limited.report(others).status_code == by_hand(key=stranger.key).report(others).status_code == 404
    assert by_hand(key=stranger.key).poll("job") == []
    assert limited.report(limited.take("job")).status_code == 200
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(limited.http.get, "/tasks/poll/batch/job?timeout=60000&workerid=waits")
        until(lambda: "waits" in str(user.get("/workers")))
        user.http.delete(f"/keys/{key['id']}")
        task = client.task("job")
    assert (waiting.result().status_code, task.refresh().attempts) == (401, [])


@pytest.mark.journey
def test_limits_hold_across_replicas(user, client, by_hand, stack, make_stack):
    other = make_stack(stack.home, DATABASE_URL=stack.database_url, USEAGENT_MAX_SANDBOXES=8)
    workers = [by_hand(f"w{n}", url=(stack, other)[n % 2].url) for n in range(8)]
    user.put("/tools/few", concurrency_limit=3)
    user.put("/tools/slow", rate_limit=4, rate_period_seconds=3600)

    def rush(tool, limit):
        taken = []
        while len(taken) < limit:
            taken += chain(*threads.map(lambda worker: worker.poll(tool, count=2, timeout=1000), workers))
        return taken

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(client.task, ["few", "slow"] * 10))
        few, slow = rush("few", 3), rush("slow", 4)
    assert (len(few), len(slow)) == (3, 4)
    workers[0].report(few[0]), workers[0].report(slow[0])
    assert workers[1].take("few", count=5) and workers[1].poll("few") == workers[1].poll("slow") == []


CONDUCTOR = """
import os, time
from conductor.client.automator.task_handler import TaskHandler
from conductor.client.context.task_context import TaskInProgress, get_task_context
from conductor.client.http.models.task_def import TaskDef
from conductor.client.worker.exception import NonRetryableException
from conductor.client.worker.worker_task import worker_task

RULES = TaskDef(retry_count=3, retry_delay_seconds=0, retry_logic="LINEAR_BACKOFF", response_timeout_seconds=5)

@worker_task("job", register_task_def=True, task_def=RULES, lease_extend_enabled=True, thread_count=3)
def job(mode: str) -> dict:
    context = get_task_context()
    if mode == "flaky" and context.get_retry_count() < 2:
        raise ValueError("Not yet.")
    if mode == "hopeless":
        raise NonRetryableException("Never.")
    if mode == "later" and context.get_poll_count() == 1:
        return TaskInProgress(callback_after_seconds=1)
    while mode == "slow" and not os.path.exists("go"):
        time.sleep(0.05)
    return {"key": context.task.correlation_id, "text": "x" * (3_000_000 if mode == "huge" else 1)}

if __name__ == "__main__":
    with TaskHandler(scan_for_annotated_workers=True) as handler:
        handler.start_processes()
        handler.join_processes()
"""


@pytest.mark.journey
def test_an_unmodified_conductor_python_worker_serves_our_tasks(stack, user, client, spawn, tmp_path):
    (tmp_path / "theirs.py").write_text(CONDUCTOR)
    user.put("/tools/job", description="Kept.")
    key = user.post("/keys", name="worker", scopes=["tools:job"])["key"]
    login = {"CONDUCTOR_AUTH_KEY": "any", "CONDUCTOR_AUTH_SECRET": key}
    worker = spawn(sys.executable, "theirs.py", CONDUCTOR_SERVER_URL=f"{user.url}/conductor/api", **login)
    try:
        until(lambda: user.get("/tools/job")["retry_policy"] == "linear_backoff")
        slow = client.task("job", {"mode": "slow"})
        until(lambda: slow.refresh().attempts)
        # The worker keeps to the lease that it was told, whose last fifth is too short a margin on a busy machine.
        user.http.patch("/tools/job", json={"response_timeout_seconds": 600})
        handles = {mode: client.task("job", {"mode": mode}) for mode in ("flaky", "hopeless", "later", "huge")}
        extended = "SELECT 1 FROM tools_task WHERE id = %s AND heard_at > (attempts -> 0 ->> 'started_at')::timestamptz"
        until(lambda: query(stack, extended, slow.id))
        (tmp_path / "go").touch()
        handles["slow"] = slow
        tasks = {mode: handle.wait(90, raise_on_stall=False) for mode, handle in handles.items()}
    finally:
        family = psutil.Process(worker.pid).children(recursive=True)
        for process in (worker, *family):
            process.kill()
    assert user.get("/tools/job")["description"] == "Kept."
    assert {mode: [attempt["status"] for attempt in task.attempts] for mode, task in tasks.items()} == {
        "slow": ["completed"],
        "flaky": ["failed", "failed", "completed"],
        "hopeless": ["failed"],
        "later": ["completed"],
        "huge": ["failed"],
    }
    assert tasks["flaky"].output["key"] == tasks["flaky"].id
    assert tasks["hopeless"].failure == {"code": "terminal_error", "message": "Never."}
    assert tasks["huge"].attempts[0]["failure"]["code"] == "result_too_large"
