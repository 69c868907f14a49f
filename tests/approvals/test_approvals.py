from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.tools import kill_keeper, query, workspace
from useagent.journeys.stack import until

COUNTED = "echo ran >> count"


def asked(user, run, title=None):
    return user.event(run, "approval.requested", lambda data: title in (None, data["title"]))["approval_id"]


def answer(user, approval_id, decision, **more):
    return user.http.post(f"/approvals/{approval_id}", json={"decision": decision, **more})


def executions(stack, run):
    count = workspace(stack, run) / "count"
    return len(count.read_text().splitlines()) if count.exists() else 0


def test_an_allowed_command_runs_and_the_first_answer_stands(user, stranger):
    script = f"echo {'x' * 2000} >/dev/null; echo done"
    run = user.submit(script, approvals="ask")
    approval_id = asked(user, run)
    [pending] = user.get("/approvals", status="pending", run_id=run["id"])["results"]
    assert (pending["id"], pending["detail"], pending["subject"]) == (approval_id, script, "execute")
    assert answer(stranger, approval_id, "allow").status_code == 404
    assert answer(user, approval_id, "maybe").status_code == 400
    assert [answer(user, approval_id, each).status_code for each in ("allow", "allow", "deny")] == [200, 200, 409]
    assert user.wait(run)["result"] == "done\n"
    assert user.get(f"/approvals/{approval_id}")["status"] == "resolved"
    assert [event["data"]["decision"] for event in user.events(run, "approval.resolved")] == ["allow"]


def test_one_answer_wins_after_a_backend_sigkill(stack, user):
    run = user.submit(COUNTED, approvals="ask")
    approval_id = asked(user, run)
    stack.restart()
    until(lambda: user.get(f"/runs/{run['id']}")["waiting_on"] == "approval")
    decisions = ["allow", "deny"] * 4
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda decision: answer(user, approval_id, decision).status_code, decisions))
    won = user.get(f"/approvals/{approval_id}")["decision"]
    assert statuses == [200 if decision == won else 409 for decision in decisions]
    assert user.wait(run)["status"] == ("completed" if won == "allow" else "failed")
    assert executions(stack, run) == (won == "allow")
    assert len(user.events(run, "approval.requested")) == len(user.events(run, "approval.resolved")) == 1


@pytest.mark.journey
@pytest.mark.parametrize("point", ["approval.before_commit", "approval.after_commit"])
def test_an_answer_that_is_cut_off_can_be_sent_again(stack, user, point):
    run = user.submit(COUNTED, approvals="ask")
    approval_id = asked(user, run)
    stack.arm(point)
    with pytest.raises(httpx.TransportError):
        answer(user, approval_id, "allow")
    stack.wait_ready()
    assert answer(user, approval_id, "allow").status_code == 200
    assert (user.wait(run)["status"], executions(stack, run)) == ("completed", 1)


def test_an_unanswered_approval_is_waiting_not_stalled_and_is_denied_at_its_expiry(stack, user):
    warm = user.run("pass", engine=user.add_puppet())
    limits = {"silence_seconds": 5, "tool_seconds": 5, "approval_seconds": 606}
    run = user.submit("say(str(ask('deploy')))", thread_id=warm["thread_id"], approvals="ask", limits=limits)
    until(lambda: user.get(f"/runs/{run['id']}")["waiting_on"] == "approval")
    # Only now that the wait has been seen is it cut to six seconds, which outlasts both limits.
    query(
        stack, "UPDATE approvals_approval SET expires_at = expires_at - interval '600 s' WHERE run_id = %s", run["id"]
    )
    ended = user.wait(run)
    assert (ended["status"], ended["result"]) == ("completed", "False")
    resolved = user.event(run, "approval.resolved")
    assert (resolved["decision"], resolved["reason"]) == ("deny", "expired")
    assert "in time" in answer(user, resolved["approval_id"], "allow").json()["detail"]


def test_an_answer_for_the_thread_covers_later_requests_there_and_nowhere_else(user):
    engine = user.add_puppet()
    run = user.submit("say(str([ask('one'), ask('two'), ask('three')]))", engine=engine, approvals="ask")
    answer(user, asked(user, run, "one"), "deny")
    answer(user, asked(user, run, "two"), "allow", scope="thread")
    assert user.wait(run)["result"] == "[False, True, True]"
    reply = user.reply(run, "say(str(ask('four')))")
    assert (reply["result"], user.event(reply, "approval.resolved")["reason"]) == ("True", "standing")
    denied = user.reply(run, "say(str(ask('five')))", approvals="deny")
    assert (denied["result"], user.event(denied, "warning")["code"]) == ("False", "approval_denied")
    other = user.submit("ask('six')", engine=engine, approvals="ask")
    assert answer(user, asked(user, other), "deny").status_code == 200


@pytest.mark.parametrize("ending", ["cancel", "keeper dies"])
def test_the_end_of_a_run_closes_its_approval(stack, user, ending):
    run = user.submit(COUNTED, approvals="ask")
    approval_id = asked(user, run)
    user.post(f"/runs/{run['id']}/cancel") if ending == "cancel" else kill_keeper(stack, run)
    user.event(run, "run.sealed")
    assert user.event(run, "approval.resolved")["reason"] == "run_ended"
    assert answer(user, approval_id, "allow").status_code == 409
    assert executions(stack, run) == 0
    assert user.reply(run, "echo fine", approvals="auto")["result"] == "fine\n"


def test_an_agent_cannot_make_requests_in_the_keepers_name(stack, user):
    run = user.run("useagent-tool _approve '{}'")
    assert "unknown_tool" in run["result"]
    assert query(stack, "SELECT 1 FROM approvals_approval WHERE run_id = %s", run["id"]) == []
