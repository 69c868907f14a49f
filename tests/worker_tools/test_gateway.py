import json
import threading
from itertools import groupby

import pytest

from useagent import ToolContext, WorkerStallError, tool
from useagent.journeys.model import ScriptedModel
from useagent.journeys.script import call, recall
from useagent.journeys.stack import until


@tool(retry_count=0)
def divide(a: int, b: int) -> dict:
    """Divide a by b."""
    return {"quotient": a // b}


def tasks_of(user, run):
    return user.get("/tasks", run_id=run["id"])["results"]


def test_a_sandbox_lists_and_calls_tools_and_hears_each_failure(serve, user):
    serve(divide)
    deep = '{"a":' * 70 + "1" + "}" * 70
    inputs = ['{"a": 6, "b": 3}', '{"a": 1, "b": 0}', '{"a": "x", "b": 1}', "[]", '{"a": NaN}', deep]
    calls = [f"useagent-tool divide '{each}' || echo refused" for each in inputs]
    run = user.run(
        "; ".join(["useagent-tool | grep -c 'Divide a by b'", *calls, "useagent-tool _list; useagent-tool x"])
    )
    said = [line for line in run["result"].splitlines() if line != "refused"]
    assert said[:2] == ["1", '{"quotient": 2}'] and run["result"].count("refused\n") == 5
    assert said[2].startswith("retries_exhausted: Attempt 1 of 1: ZeroDivisionError")
    assert said[3] == "invalid: input.a: 'x' is not of type 'integer'"
    assert all(line.startswith("invalid: The input must be a JSON object") for line in said[4:7])
    assert said[7].startswith("unknown_tool") and "divide" in said[8]
    # A stall that is lifted says `queued` again.
    updates = [status for status, _ in groupby(event["data"]["status"] for event in user.events(run, "task.updated"))]
    assert updates == ["queued", "running", "completed", "queued", "running", "failed"]


MCP = """
import http.client
def rpc(body):
    desk = http.client.HTTPConnection("127.0.0.1:7411")
    desk.request("POST", "/mcp", body if isinstance(body, str) else json.dumps({"jsonrpc": "2.0", **body}))
    reply = desk.getresponse()
    text = reply.read().decode().rpartition("data: ")[2]
    return json.loads(text) if text else reply.status
def use(params):
    return {"id": "x", "method": "tools/call", "params": params}
say(json.dumps([rpc(each) for each in [
    {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
    use({"name": "divide", "arguments": {"a": 9, "b": 3}}),
    use({"name": "divide", "arguments": {"a": 9}}),
    use({"name": "divide", "arguments": [1]}),
    {"id": 3, "method": "resources/list"},
    "{",
]]))
"""


def test_the_same_tools_are_offered_over_mcp(serve, user, stranger):
    serve(divide)
    stranger.put("/tools/theirs")
    hello, noted, listing, good, bad, *errors = json.loads(user.run(MCP, engine=user.add_puppet())["result"])
    assert (hello["result"]["protocolVersion"], noted) == ("2025-06-18", 202)
    offered = {each["name"]: each for each in listing["result"]["tools"]}
    assert offered["divide"]["inputSchema"]["required"] == ["a", "b"] and "theirs" not in offered
    assert good == {"jsonrpc": "2.0", "id": "x", "result": {"content": [{"type": "text", "text": '{"quotient": 3}'}]}}
    assert bad["result"]["isError"] and "'b' is a required property" in bad["result"]["content"][0]["text"]
    assert [each["error"]["code"] for each in errors] == [-32602, -32601, -32700]


@pytest.mark.journey
def test_a_call_is_one_task_and_gets_its_result_through_two_crashes(user, stack, by_hand):
    user.put("/tools/job")
    armed = stack.arm("gateway.before_commit")
    run = user.submit("useagent-tool job")
    until(lambda: tasks_of(user, run))
    taken = by_hand().take("job")
    assert not armed.exists()
    until(lambda: user.get(f"/runs/{run['id']}")["waiting_on"] == "tool")
    stack.restart()
    by_hand().report(taken, outputData={"ok": True})
    assert user.wait(run)["result"] == '{"ok": true}\n'
    assert [len(task["attempts"]) for task in tasks_of(user, run)] == [1]


def test_a_stall_reaches_the_timeline_and_whoever_waits_and_the_run_goes_on(user, client, by_hand):
    user.put("/tools/job")
    handle = client.run("useagent-tool job", engine="shell", domain="lab")
    with pytest.raises(WorkerStallError, match="tool job in domain lab") as raised:
        handle.wait()
    with pytest.raises(WorkerStallError):
        list(client.as_completed([handle]))
    stalled = user.event(handle.run, "task.stalled")
    assert (raised.value.run_id, raised.value.task_id) == (handle.id, stalled["task_id"])
    assert (stalled["tool"], stalled["domain"]) == ("job", "lab")
    by_hand().report(by_hand().take("job", domain="lab"), outputData=7)
    assert handle.wait().result == "7\n"
    assert len(user.events(handle.run, "task.stalled")) == 1


def test_a_stateful_run_stays_with_its_worker_until_it_is_unpinned(user, by_hand):
    user.put("/tools/job")
    first, second = by_hand("first"), by_hand("second")
    run = user.submit("useagent-tool job & useagent-tool job; wait; useagent-tool job", domain="lab")
    until(lambda: len(tasks_of(user, run)) == 2)
    taken = first.take("job", domain="lab")
    assert second.poll("job", domain="lab") == []
    first.report(taken), first.report(first.take("job", domain="lab"))

    def stalled():
        assert second.poll("job", domain="lab") == []
        return [task for task in tasks_of(user, run) if task["stalled"]]

    [task] = until(stalled)
    assert task["stall"]["last_poller"] == "first" and "pinned to worker first" in task["stall"]["message"]
    user.post(f"/tasks/{task['id']}/unpin")
    second.report(second.take("job", domain="lab"))
    assert user.wait(run)["status"] == "completed"


def test_a_domain_can_be_a_pool(user, by_hand):
    user.put("/tools/job")
    run = user.submit("useagent-tool job; useagent-tool job", domain="pool", stateful=False)
    for worker in (by_hand("first"), by_hand("second")):
        worker.report(worker.take("job", domain="pool"))
    assert user.wait(run)["status"] == "completed"


def test_no_worker_gets_a_call_before_it_is_approved(user, by_hand):
    user.put("/tools/job", requires_approval=True)
    run = user.submit("""useagent-tool job '{"to": "prod"}'; useagent-tool job; useagent-tool job""")

    def answer(decision, **more):
        [asked] = until(lambda: user.get("/approvals", status="pending")["results"])
        assert by_hand().poll("job") == [] and user.get(f"/runs/{run['id']}")["waiting_on"] == "approval"
        user.post(f"/approvals/{asked['id']}", decision=decision, **more)
        return asked

    assert '"to": "prod"' in answer("deny")["detail"]
    answer("allow", scope="thread")
    for number in (1, 2):
        by_hand().report(by_hand().take("job"), outputData=number)
    assert user.wait(run)["result"] == "denied: The call was not approved.\n1\n2\n"


def test_ending_a_run_cancels_its_tasks(user, by_hand):
    user.put("/tools/job")
    user.put("/tools/gated", requires_approval=True)
    run = user.submit("useagent-tool job & useagent-tool job & useagent-tool gated")
    taken = by_hand().take("job")
    until(lambda: len(tasks_of(user, run)) == 3)
    user.post(f"/runs/{run['id']}/cancel")
    assert user.wait(run)["status"] == "cancelled"
    by_hand().report(taken)
    assert [task["status"] for task in tasks_of(user, run)] == ["cancelled"] * 3
    assert by_hand().poll("job") == []


@pytest.mark.journey
def test_a_real_engine_calls_a_flaky_tool_through_a_backend_sigkill(user, stack, serve):
    seen, restarted = [], threading.Event()

    @tool(retry_delay_seconds=0.1)
    def file_ticket(title: str, context: ToolContext) -> dict:
        """File a ticket."""
        seen.append((title, context.idempotency_key))
        if context.attempt == 1:
            raise ConnectionError("The tracker is busy.")
        restarted.wait(120)
        return {"ticket": "TICKET-4711"}

    serve(file_ticket)
    with ScriptedModel() as model:
        prompt = model.script(call("file_ticket", title="It broke"), recall(r"TICKET-\d+"))
        run = user.submit(prompt, engine=model.connect(user, "opencode"))
        until(lambda: len(seen) == 2, 120)
        stack.kill()
        restarted.set()
        stack.start()
        ended = user.wait(run)
    [task] = tasks_of(user, run)
    assert (ended["status"], ended["result"].strip()) == ("completed", "TICKET-4711")
    assert [attempt["status"] for attempt in task["attempts"]] == ["failed", "completed"]
    assert seen == [("It broke", task["id"])] * 2
