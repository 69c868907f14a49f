"""Workers, schedules, webhooks and Slack."""

from datetime import UTC, datetime, timedelta

import httpx

from useagent.journeys.matrix import case, expect
from useagent.journeys.script import call, shell
from useagent.journeys.slack_api import CHANNELS
from useagent.journeys.stack import until
from useagent.journeys.world import World


@case("worker tool with retry and stall")
def worker_tool(world: World) -> None:
    user = world.user
    user.put("/tools/flaky", description="Doubles a number.", input_schema={"type": "object"}, retry_delay_seconds=0)
    run = world.submit(call("flaky", number=21))
    expect("flaky" in user.event(run, "task.stalled")["message"], True)
    address, headers = f"{user.url}/conductor/api", {"X-Authorization": user.key}
    with httpx.Client(base_url=address, headers=headers, timeout=30, trust_env=False) as worker:
        for status in ("FAILED", "COMPLETED"):
            asked = {"workerid": "journey", "timeout": "5000"}
            [task] = until(lambda: worker.get("/tasks/poll/batch/flaky", params=asked).json())  # noqa: B023
            output = {"doubled": task["inputData"]["number"] * 2}
            worker.post("/tasks", json={"taskId": task["taskId"], "status": status, "outputData": output})
    world.finish(run)
    done = user.get(f"/tasks/{task['correlationId']}")
    expect((done["output"], len(done["attempts"])), ({"doubled": 42}, 2))
    expect("doubled" in user.output(run), True)


@case("schedule and webhook")
def schedule_and_webhook(world: World) -> None:
    inbox = world.lab.receiver.subscribe(world.user, events=["run.finished"])
    soon = (datetime.now(UTC) + timedelta(seconds=15)).isoformat()
    schedule = world.user.post("/schedules", name="Once", at=soon, run=world.request(shell("echo fired >> marks")))

    def delivered() -> list[dict]:
        return [e["data"] for e in inbox.events() if e["data"]["metadata"].get("schedule_id") == schedule["id"]]

    [run] = until(delivered, 300)
    expect((run["status"], world.look(run, "cat marks")), ("completed", "fired\n"))


@case("Slack round trip")
def slack_round_trip(world: World) -> None:
    team = world.lab.slack.team().install(world.user)
    world.user.post("/slack/channels", channel_id=CHANNELS["general"], engine=world.engine)
    tag = "# Asked in Slack"
    asked = team.mention(f"{world.request(shell('echo heard >> marks; echo Done.'))['prompt']}\n{tag}")
    team.wait_for(asked, "Done.")
    [run] = [world.finish(each) for each in world.user.get("/runs", limit=500)["results"] if tag in each["prompt"]]
    expect((run["engine"], world.look(run, "cat marks"), team.violations), (world.engine, "heard\n", []))
