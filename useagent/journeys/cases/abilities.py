"""The gateway's own tools."""

import io
import uuid
import zipfile

from useagent.journeys.matrix import case, expect
from useagent.journeys.script import call, shell
from useagent.journeys.stack import until
from useagent.journeys.user import Json
from useagent.journeys.world import World


def _artifacts(world: World, run: Json) -> dict[str, bytes]:
    listed = world.user.get(f"/runs/{run['id']}/artifacts")["results"]
    # A link names the public address, which need not lead here from this machine.
    return {each["name"]: world.user.http.get(each["url"].partition("/api/v1")[2]).content for each in listed}


@case("upload", safe_in_production=True)
def upload(world: World) -> None:
    sent = world.user.http.post("/uploads", params={"name": "words.txt"}, content=b"sent up\n").json()
    run = world.run(shell("tr a-z A-Z < uploads/words.txt > loud"), uploads=[sent["id"]])
    expect(world.look(run, "cat loud"), "SENT UP\n")


@case("artifact publish", safe_in_production=True)
def artifact(world: World) -> None:
    run = world.run(shell("seq 3 > numbers.txt"), call("publish_artifact", path="numbers.txt"))
    expect(_artifacts(world, run), {"numbers.txt": b"1\n2\n3\n"})


@case("subagent fan-out", safe_in_production=True)
def fan_out(world: World) -> None:
    prompts = [world.request(shell(f"expr $(cat seed) + {number}"))["prompt"] for number in (1, 2)]
    run = world.run(shell("echo 700 > seed"), call("spawn_children", prompts=prompts), call("wait_for_children"))
    children = world.user.get(f"/runs/{run['id']}/children")["results"]
    said = " ".join(world.user.output(world.finish(child)) for child in children)
    expect(("701" in said, "702" in said, len(world.user.events(run, "child.finished"))), (True, True, 2))


@case("workpieces", safe_in_production=True)
def workpieces(world: World) -> None:
    run = world.run(call("create_workpiece", kind="document", title="Plan", content="first draft"))
    path = world.user.event(run, "workpiece.revised")["url"]
    edits = [world.user.http.patch(path, json={"base_revision": 1, "content": text}) for text in ("revised", "stale")]
    expect([each.status_code for each in edits], [200, 409])
    exported = world.run(call("export_workpiece", id=edits[0].json()["id"], format="docx"), thread_id=run["thread_id"])
    [document] = _artifacts(world, exported).values()
    expect(b"revised" in zipfile.ZipFile(io.BytesIO(document)).read("word/document.xml"), True)


@case("memory", safe_in_production=True)
def memory(world: World) -> None:
    topic = f"project{uuid.uuid4().int % 10**9}"
    world.run(call("remember", text=f"The {topic} deploys on Tuesdays"))
    [recalled] = world.user.event(world.run(call("recall", query=topic)), "memory.recalled")["memories"]
    expect(recalled["text"], f"The {topic} deploys on Tuesdays")
    expect(world.user.http.delete(f"/memories/{recalled['id']}").status_code, 204)


@case("desktop and recording")
def desktop(world: World) -> None:
    site = world.lab.open_site
    start, stop = (call("desktop_record", action=action) for action in ("start", "stop"))
    run = world.run(call("desktop_open", url=f"{site.url}/seen"), start, call("desktop_screenshot"), stop)
    until(lambda: "/seen" in site.visits, what="the browser to fetch the page")
    [video] = [content for name, content in _artifacts(world, run).items() if name.endswith(".mp4")]
    expect((video[4:8], b"mdat" in video), (b"ftyp", True))
