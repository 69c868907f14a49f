import subprocess
import threading

import pytest

from tests.desktop.test_desktop import SERVE, recording_of
from useagent.journeys.model import ScriptedModel
from useagent.journeys.script import call, recall, say, shell, wait
from useagent.journeys.stack import until

pytestmark = pytest.mark.journey


def test_opencode_uses_every_tool_over_mcp_and_its_calls_outlast_a_backend_sigkill(stack, user, tmp_path):
    spawned, killed = threading.Event(), threading.Event()
    with ScriptedModel() as model:
        engine = model.connect(user, "opencode")
        child = model.script(shell("cat seed"), recall(r"grown-\d+"))
        prompt = model.script(
            shell(f"echo grown-$((6 * 7)) > seed; {SERVE}"),
            call("desktop_open", url="http://localhost:8123"),
            call("desktop_record", action="start"),
            call("desktop_screenshot"),
            call("remember", text="The seed is in /workspace/seed", scope="organization"),
            call("create_workpiece", kind="spreadsheet", title="Seeds", content=[["seed", 42]]),
            call("spawn_children", prompts=[child], max_cost_usd=5),
            wait(lambda: spawned.set() or killed.is_set()),
            call("publish_artifact", path="seed"),
            call("recall", query="where is the seed"),
            call("wait_for_children"),
            say("The child said "),
            recall(r"grown-\d+"),
        )
        run = user.submit(prompt, engine=engine)
        assert spawned.wait(180)
        stack.kill()
        killed.set()
        [journal] = stack.home.glob(f"keepers/*/journal/{run['id']}")
        until(lambda: not subprocess.call(["grep", "-rqs", '"type":"call".*publish_artifact', journal]))
        stack.start()
        assert user.wait(run, 200)["result"] == "The child said grown-42"
    counted = ("memory.remembered", "workpiece.revised", "child.started", "child.finished", "memory.recalled")
    assert [len(user.events(run, kind)) for kind in counted] == [1] * 5
    assert [each["data"]["name"] for each in user.events(run, "artifact.published")] == ["seed", "recording.mp4"]
    recording_of(user, run, tmp_path)
