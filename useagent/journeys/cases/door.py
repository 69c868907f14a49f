import uuid

from useagent.journeys.matrix import case, expect
from useagent.journeys.world import World


@case("first turn", safe_in_production=True)
def first_turn(world: World) -> None:
    run = world.user.wait(world.submit("echo $((6 * 7)) | tee answer"))
    expect((run["status"], run["failure"]), ("completed", None))
    expect("42" in world.user.output(run), True)
    expect(world.user.reply(run, "cat answer", engine="shell")["result"], "42\n")


@case("idempotent retry and 409", safe_in_production=True)
def idempotent_retry(world: World) -> None:
    request, key = world.request("echo ran >> marks"), {"Idempotency-Key": uuid.uuid4().hex}
    bodies = (request, request, {**request, "metadata": {"changed": True}})
    first, again, changed = (world.user.http.post("/runs", json=body, headers=key) for body in bodies)
    expect((first.status_code, again.status_code, changed.status_code), (201, 200, 409))
    expect(again.json()["id"], first.json()["id"])
    expect(world.user.reply(first.json(), "cat marks", engine="shell")["result"], "ran\n")
