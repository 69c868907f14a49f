"""The four real engines, in sandboxes, driven by the scripted model."""

import json

import pytest

from tests.engines.caller import warnings
from tests.tools import gate, kill_keeper, workspace
from useagent.journeys.model import ENGINES, MISSING_MODEL
from useagent.journeys.script import call, cut, edit, fail, plan, recall, say, shell, think
from useagent.journeys.stack import until
from useagent.journeys.user import read_events

pytestmark = pytest.mark.journey
every_engine = pytest.mark.parametrize("engine", ENGINES)
OTHER_MODEL = {
    "claude": "claude-haiku-4-5",
    "codex": "gpt-6.1-sol",
    "gemini": "gemini-2.5-pro",
    "opencode": "scripted-large",
}


def tool_call(user, run, words):
    """The events of the call whose title has these words, by kind."""
    events = user.events(run)
    [tool_id] = [e["data"]["tool_id"] for e in events if e["kind"] == "tool.started" and words in e["data"]["title"]]
    own = [event for event in events if event["data"].get("tool_id") == tool_id]
    return {event["kind"]: event["data"] for event in own}


@every_engine
def test_work_goes_on_through_a_backend_sigkill_and_is_done_once(stack, user, model, engine):
    prompt = model.script(
        think("Where to start?"),
        say("Working."),
        plan("Run it", "Edit it"),
        shell(f"echo once >> count; echo old > a.txt; {gate('go')}; echo ran; exit 3"),
        edit("a.txt", "old", "new"),
        shell("env > env.txt; cp -r ~ home; curl -si 127.0.0.1:4096/global/health > served.txt; touch edited"),
        call("publish_artifact", path="a.txt"),
        say("Published "),
        recall(r"7aa7a535"),  # The start of the file's checksum, which only the tool's result has.
    )
    run = user.submit(prompt, engine=model.connect(user, engine))
    folder = workspace(stack, run)
    with user.socket(run["thread_id"], after=0) as viewer:
        seen = read_events(viewer, lambda event: "echo once" in event["data"].get("title", ""), [])
        until((folder / "a.txt").exists)
        stack.kill()
    (folder / "go").touch()
    until((folder / "edited").exists, 120)
    stack.start()
    with user.socket(run["thread_id"], after=seen[-1]["cursor"]) as viewer:
        read_events(viewer, lambda event: event["kind"] == "run.sealed", seen)

    run = user.wait(run)
    assert (run["status"], run["result"]) == ("completed", "Published 7aa7a535")
    assert seen == user.log(run["thread_id"])
    assert ((folder / "count").read_text(), (folder / "a.txt").read_text()) == ("once\n", "new\n")
    command = tool_call(user, run, "echo once")
    assert (command["tool.finished"]["status"], command["tool.finished"]["exit_code"]) == ("failed", 3)
    assert command["tool.output"]["text"].strip().endswith("ran")
    [change] = [event["data"] for event in user.events(run, "file.changed")]
    assert (change["path"], change["diff"].splitlines()[-2:]) == ("/workspace/a.txt", ["-old", "+new"])
    assert "Where to start?" in user.output(run, "reasoning.delta")
    plans = [[entry["content"] for entry in event["data"]["entries"]] for event in user.events(run, "plan.updated")]
    assert plans[-1:] == ([] if engine == "gemini" else [["Run it", "Edit it"]])
    assert not warnings(user, run)

    assert run["usage"]["total_tokens"] == 1050 * len(model.requests_for(prompt))
    assert (run["usage"]["cost_usd"] is None) == (engine == "opencode")
    environment, served = ((folder / name).read_text() for name in ("env.txt", "served.txt"))
    assert "HOME=/home/agent" in environment and "PRELOAD" not in environment
    # OpenCode's own server must not close an idle connection: an answer that is on its way would be lost.
    assert ("200 OK" in served, "timeout=" in served) == (engine == "opencode", False)
    assert not [file for file in folder.rglob("*") if file.is_file() and model.key.encode() in file.read_bytes()]


@every_engine
def test_a_tool_call_waits_for_approval_and_runs_only_if_allowed(stack, user, model, engine):
    prompt = model.script(shell("echo yes >> allowed"), shell("echo no >> denied"), say("Over."))
    run = user.submit(prompt, engine=model.connect(user, engine), approvals="ask")
    folder = workspace(stack, run)
    for name, decision in (("allowed", "allow"), ("denied", "deny")):
        asked = user.event(run, "approval.requested", lambda data: name in data["title"])  # noqa: B023
        assert not (folder / name).exists()
        user.post(f"/approvals/{asked['approval_id']}", decision=decision)

    assert user.wait(run)["status"] == "completed"
    assert ((folder / "allowed").read_text(), (folder / "denied").exists()) == ("yes\n", False)
    user.event(run, "run.sealed")
    assert tool_call(user, run, "denied")["tool.finished"]["status"] == "failed"
    assert [warning["code"] for warning in warnings(user, run)] == ["ended_by_denial"] * (engine == "codex")
    assert "task" not in model.requests_for(prompt)[0].tools


@every_engine
def test_a_thread_keeps_its_context_through_a_cancel_a_model_switch_and_a_lost_sandbox(stack, user, model, engine):
    first = user.run(f"The word is plum-17. {model.script(say('Noted-41.'))}", engine=model.connect(user, engine))
    folder = workspace(stack, first)
    prompt = model.script(say("Starting."), shell("while :; do echo x >> beats; sleep 0.02; done"))
    second = user.submit(prompt, thread_id=first["thread_id"])
    until((folder / "beats").exists, 90)
    user.event(second, "tool.started")
    user.post(f"/runs/{second['id']}/cancel")
    assert user.wait(second)["status"] == "cancelled"
    beats = (folder / "beats").read_text()
    assert user.event(second, "tool.finished")["status"] == "cancelled"

    remember = (recall(r"plum-\d+"), recall(r"Noted-\d+"))
    prompt = model.script(*remember)
    third = user.reply(first, prompt, model=OTHER_MODEL[engine])
    assert (third["status"], third["result"]) == ("completed", "plum-17Noted-41")
    assert model.requests_for(prompt)[-1].model == OTHER_MODEL[engine]

    kill_keeper(stack, first)
    prompt = model.script(*remember)
    fourth = user.reply(first, prompt)
    assert (fourth["status"], fourth["result"]) == ("completed", "plum-17Noted-41")
    assert model.requests_for(prompt)[-1].model == OTHER_MODEL[engine]
    assert (folder / "beats").read_text() == beats
    for run in (third, fourth):
        assert (user.output(run, "message.delta"), warnings(user, run)) == ("plum-17Noted-41", [])
        assert "Starting." not in json.dumps(user.get(f"/runs/{run['id']}/frames", limit=1000))


@every_engine
def test_a_failing_model_fails_the_run_by_name_and_the_thread_goes_on(user, model, engine):
    model.connect(user, engine, retry_seconds=1)
    first = user.run("The word is plum-17.", engine=engine)
    run = user.reply(first, model.script(fail(401)))
    assert (run["status"], run["failure"]["code"], warnings(user, run)) == ("failed", "model_auth", [])
    for status, code in ((429, "model_rate_limited"), (500, "model_unavailable")):
        run = user.reply(first, model.script(fail(status), forever=True))
        assert (run["status"], run["failure"]["code"], run["result"]) == ("failed", code, None)
        assert f"HTTP {status}" in warnings(user, run)[-1]["message"]

    model.connect(user, engine)
    run = user.reply(first, model.script(fail(429), say("Half"), cut(), recall(r"plum-\d+")))
    assert (run["status"], run["result"].endswith("plum-17")) == ("completed", True), run["failure"]
    assert [warning["code"] for warning in warnings(user, run)] == ["model_retry"] * 2


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google"])
@pytest.mark.thorough
def test_opencode_can_use_any_vendor(user, model, provider):
    prompt = model.script(shell("echo $((6 * 7))x"), recall(r"\d+x\b"))
    run = user.run(prompt, engine=model.connect(user, "opencode", provider=provider))
    assert (run["status"], run["result"], run["usage"]["total_tokens"]) == ("completed", "42x", 2100)
    assert run["usage"]["cost_usd"] > 0


def test_a_wrong_model_is_named_and_a_lost_conversation_is_told(stack, user, model):
    first = user.run("The word is plum-17.", engine=model.connect(user, "codex"), model=MISSING_MODEL)
    assert first["failure"]["code"] == "model_unavailable"
    assert f"no model named '{MISSING_MODEL}'" in first["failure"]["message"]
    user.reply(first, "rm -r ~/.codex", engine="shell")
    prompt = model.script(shell("touch a"), call("publish_artifact", path="a"), recall(r"plum-\d+"))
    run = user.reply(first, prompt, engine="codex", model="gpt-5.5")
    assert user.event(run, "artifact.published")["name"] == "a"
    assert (run["result"], [warning["code"] for warning in warnings(user, run)]) == ("forgotten", ["context_lost"])


def test_an_endless_loop_stops_at_the_cap_through_a_restart(stack, user, model):
    step = shell(f"echo x >> calls; [ $(wc -l < calls) != 3 ] || {gate('go')}")
    run = user.submit(
        model.script(step, forever=True), engine=model.connect(user, "claude"), limits={"max_tool_calls": 6}
    )
    calls = workspace(stack, run) / "calls"
    until(lambda: calls.exists() and calls.read_text() == "x\n" * 3, 90)
    stack.restart()
    calls.with_name("go").touch()
    assert user.wait(run)["failure"]["code"] == "budget_exceeded"
    assert calls.read_text() == "x\n" * 6
    assert user.reply(run, model.script(say("Stopped.")))["result"] == "Stopped."
