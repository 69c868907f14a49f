"""The door, the log, and a run's life."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from useagent.journeys.matrix import case, expect
from useagent.journeys.script import shell
from useagent.journeys.stack import until
from useagent.journeys.user import Json, read_events
from useagent.journeys.world import World

MARK = shell("echo ran >> marks")


@case("first turn", safe_in_production=True)
def first_turn(world: World) -> None:
    run = world.run(shell("echo $((6 * 7)) | tee answer"))
    expect("42" in world.user.output(run), True)
    expect(world.look(run, "cat answer"), "42\n")


@case("idempotent retry and 409", safe_in_production=True)
def idempotent_retry(world: World) -> None:
    request, key = world.request(MARK), {"Idempotency-Key": uuid.uuid4().hex}
    bodies = (request, request, {**request, "metadata": {"changed": True}})
    first, again, changed = (world.user.http.post("/runs", json=body, headers=key) for body in bodies)
    expect((first.status_code, again.status_code, changed.status_code), (201, 200, 409))
    expect(again.json()["id"], first.json()["id"])
    expect(world.look(first.json(), "cat marks"), "ran\n")


@case("serial replies", safe_in_production=True)
def serial_replies(world: World) -> None:
    first = world.submit(shell("touch marks"))

    def reply(name: str) -> tuple[int, str]:
        step = shell(f"echo in {name} >> marks; sleep 0.1; echo out {name} >> marks")
        return world.submit(step, thread_id=first["thread_id"])["position"], name

    with ThreadPoolExecutor(3) as threads:
        order = sorted(threads.map(reply, "abc"))
    expect(world.look(first, "cat marks"), "".join(f"in {name}\nout {name}\n" for _, name in order))


@case("reconnect replay", safe_in_production=True)
def reconnect_replay(world: World) -> None:
    run = world.submit(shell("for n in 1 2 3 4 5; do echo $n; sleep 0.05; done"))
    seen: list[Json] = []
    while not any(event["kind"] == "run.sealed" for event in seen):
        with world.user.socket(run["thread_id"], after=len(seen)) as viewer:
            read_events(viewer, lambda event: True, seen)
    expect(seen, world.user.log(run["thread_id"]))
    expect("1\n2\n3\n4\n5" in world.user.output(run), True)


@case("cancel", safe_in_production=True)
def cancel(world: World) -> None:
    ticking = "setsid sh -c 'trap \"\" TERM; while :; do date +%N > tick; sleep 0.05; done' >/dev/null 2>&1 &"
    signal = """until [ -e tick ]; do sleep 0.05; done; date > up; useagent-tool publish_artifact '{"path": "up"}'"""
    run = world.submit(shell(f"{ticking} {signal}; sleep 600"))
    world.user.event(run, "artifact.published")
    world.user.post(f"/runs/{run['id']}/cancel")
    expect(world.user.wait(run)["status"], "cancelled")
    expect(world.look(run, "rm tick; sleep 0.3; ls tick 2>/dev/null || echo dead"), "dead\n")


@case("approval", safe_in_production=True)
def approval(world: World) -> None:
    run = world.submit(MARK, approvals="ask")
    asked = world.user.event(run, "approval.requested")["approval_id"]
    until(lambda: world.user.get(f"/runs/{run['id']}")["waiting_on"] == "approval")
    world.user.post(f"/approvals/{asked}", decision="allow")
    world.finish(run)
    denied = world.submit(MARK, thread_id=run["thread_id"])
    world.user.post(f"/approvals/{world.user.event(denied, 'approval.requested')['approval_id']}", decision="deny")
    expect(world.look(run, "cat marks"), "ran\n")


@case("adoption after a backend SIGKILL", alone=True)
def adoption(world: World) -> None:
    stack = world.lab.stack
    run = world.submit(shell("echo ran >> marks; touch begun; until [ -e go ]; do sleep 0.05; done; touch done"))
    [begun] = until(lambda: list(stack.home.glob("workspaces/*/workspace/begun")), 300)
    stack.kill()
    begun.with_name("go").touch()
    until(begun.with_name("done").exists)
    stack.start()
    world.finish(run)
    expect(world.user.event(run, "run.sealed"), {"complete": True})
    expect(world.look(run, "cat marks"), "ran\n")
