import uuid

import pytest

from tests.engines.caller import add_caller
from tests.gateway import answers, call, errors
from tests.tools import gate, owner_of, query, workspace
from useagent.journeys.model import ScriptedModel
from useagent.journeys.stack import until

WAIT = call("wait_for_children")


def spawn(*prompts, **options):
    return call("spawn_children", prompts=list(prompts), **options)


def tree(user, run, count):
    return until(lambda: len(found := user.get(f"/runs/{run['id']}/children")["results"]) == count and found)


def test_children_work_on_copies_of_the_workspace_and_their_results_come_back(user, stranger):
    prepare = "mkdir 'a b'; echo seed > 'a b/f'; ln -s 'a b/f' link; printf 'cat link' > run; chmod +x run"
    publish = f"echo made > out; {call('publish_artifact', path='out')} > /dev/null"
    run = user.run(f"{prepare}; {spawn('./run; echo changed > link', publish, 'exit 3')}; {WAIT}; cat link")
    first, second, third = answers(run)[1]["children"]
    assert (first["result"], third["failure"]["code"], run["result"][-5:]) == ("seed\n", "exit_status", "seed\n")
    fetch = call("fetch_artifact", artifact_id=second["artifacts"][0]["artifact_id"], path="got/it")
    assert user.reply(run, f"{fetch}; cat got/it")["result"].endswith("made\n")
    kinds = [event["kind"] for event in user.events(run) if event["kind"].startswith("child.")]
    assert kinds == ["child.started"] * 3 + ["child.finished"] * 3
    assert user.event(first, "parent.linked")["parent_id"] == run["id"]
    assert [child["status"] for child in tree(user, run, 3)] == ["completed", "completed", "failed"]
    assert stranger.http.get(f"/runs/{run['id']}/children").status_code == 404


def test_children_in_this_thread_come_after_it_and_cannot_be_awaited(stack, user):
    run = user.run(f"{spawn('echo child >> log; cat log', where='this_thread')}; {WAIT}; echo parent >> log")
    assert "would_deadlock" in run["result"]
    assert user.wait(tree(user, run, 1)[0])["result"] == "parent\nchild\n"
    assert query(stack, "SELECT settings ? 'limits' FROM events_thread WHERE id = %s", run["thread_id"]) == [(False,)]


def test_bad_requests_are_tool_errors_and_start_nothing(user):
    unknown = str(uuid.uuid4())
    said = errors(
        user,
        call("wait_for_children", ids=[unknown]),
        spawn(*["true"] * 51),
        spawn("true", " "),
        spawn("true", engine="nothing"),
        spawn("true", approvals="auto"),
        spawn("true", "true", max_cost_usd=10.5),
        WAIT,
    )
    causes = [unknown, "USEAGENT_MAX_CHILDREN", "blank", "nothing", "approvals", "budget_exceeded", '{"children": []}']
    assert [cause for cause, line in zip(causes, said, strict=True) if cause not in line] == []


def test_a_budget_is_held_while_the_child_lives_and_comes_back_when_it_ends(stack, user):
    greedy = spawn("sleep 600", max_cost_usd=3, workspace="empty")
    steps = [greedy, greedy, call("cancel_children"), WAIT, spawn("true", "true", "true")]
    said = errors(user, *steps, limits={"max_cost_usd": 4, "max_tokens": 1000, "timeout_seconds": 200})
    assert "$1.000 and 250 tokens left" in said[1]
    assert '"cancelled"' in said[3]
    ours = "organization_id = %s AND settings->'limits'->>'max_cost_usd' = '1.0'"
    limits = query(stack, f"SELECT settings->'limits' FROM runs_run WHERE {ours}", user.get("/me")["organization_id"])
    assert limits == [({"max_cost_usd": 1, "max_tokens": 250, "timeout_seconds": 200},)] * 3


def test_cancel_reaches_every_run_below_even_past_one_that_has_ended(stack, user):
    queued = spawn("touch ran", "touch ran", where="this_thread")
    run = user.submit(f"{spawn(spawn('sleep 600'), 'sleep 600')}; {queued}; {WAIT}")
    middle = tree(user, run, 5)[0]
    assert user.wait(middle)["status"] == "completed"
    until(lambda: user.get(f"/runs/{run['id']}")["waiting_on"] == "children")
    user.post(f"/runs/{run['id']}/cancel")
    assert [user.wait(child)["status"] for child in tree(user, run, 5)[1:]] == ["cancelled"] * 4
    assert not (workspace(stack, run) / "ran").exists()


@pytest.mark.journey
def test_with_one_sandbox_a_chain_of_waiting_parents_still_finishes_and_stops_at_the_depth_limit(make_stack):
    user = owner_of(make_stack(USEAGENT_MAX_SANDBOXES=1, USEAGENT_MAX_CHILD_DEPTH=2))
    again = f"{spawn('sh again')} > /dev/null && {WAIT}"
    run = user.run(f"cat > again <<'END'\n{again}\nEND\nsh again")
    assert "too_deep" in answers(run)[0]["children"][0]["result"]
    assert [child["depth"] for child in tree(user, run, 2)] == [1, 2]


@pytest.mark.journey
@pytest.mark.parametrize("point", ["gateway.before_commit", "spawn.before_commit", "report_child.before_commit"])
@pytest.mark.thorough
def test_a_crash_at_any_step_starts_and_reports_each_child_once(stack, user, point):
    armed = stack.arm(point)
    run = user.run(f"{spawn('echo a', 'echo b')}; {WAIT}")
    assert not armed.exists()
    assert [child["result"] for child in answers(run)[1]["children"]] == ["a\n", "b\n"]
    assert len(user.get("/runs")["results"]) == 3
    assert len(user.events(run, "child.finished")) == 2


def test_a_parent_goes_on_waiting_through_a_backend_sigkill(stack, user):
    run = user.submit(f"{spawn(gate('go') + '; echo once >> log; cat log')}; {WAIT}")
    [child] = tree(user, run, 1)
    user.event(child, "tool.started")
    stack.kill()
    (workspace(stack, child) / "go").touch()
    stack.start()
    assert answers(user.wait(run))[1]["children"][0]["result"] == "once\n"


def test_a_child_has_its_parents_secrets_and_approvals_and_no_others(stack, user):
    for name in ("GIVEN", "WITHHELD"):
        user.put(f"/secrets/{name}", value=f"the value of {name}")
    run = user.submit(f"{spawn('echo $GIVEN,$WITHHELD')}; {WAIT}", secrets=["GIVEN"], approvals="ask")
    for asking in (lambda: run, lambda: tree(user, run, 1)[0]):
        user.post(f"/approvals/{user.event(asking(), 'approval.requested')['approval_id']}", decision="allow")
    assert answers(user.wait(run))[1]["children"][0]["result"] == "[masked],\n"


def test_a_child_gets_nothing_of_a_later_reply_and_no_registered_engine(stack, user):
    user.put("/secrets/LATER", value="for the reply alone")
    children = f"{spawn('true', engine=user.add_puppet())}; {spawn('echo ${#LATER}', where='this_thread')}"
    run = user.submit(f"{gate('go')}; {children}")
    user.submit("true", thread_id=run["thread_id"], secrets=["LATER"])
    user.event(run, "run.started")
    (workspace(stack, run) / "go").touch()
    assert "cannot use 'puppet'" in user.wait(run)["result"]
    assert user.wait(tree(user, run, 1)[0])["result"] == "0\n"
    assert user.reply(run, "echo ${#LATER}")["result"] == "19\n"


def test_the_restricted_role_can_accept_a_child_that_uses_a_model(user):
    with ScriptedModel() as model:
        script = f"import os; os.system({spawn('chat()') + ' > /dev/null'!r})"
        run = user.run(script, engine=add_caller(user, model))
        [child] = user.get(f"/runs/{run['id']}/children")["results"]
        assert user.wait(child)["usage"]["model_calls"] == 1
