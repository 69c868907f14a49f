"""What an engine keeps, and what it is kept from."""

import json
import os
import signal
import uuid
from contextlib import suppress

from useagent.journeys.matrix import case, expect
from useagent.journeys.model import LISTED_MODELS
from useagent.journeys.script import recall, say, shell
from useagent.journeys.stack import until
from useagent.journeys.world import World


@case("thread resume")
def thread_resume(world: World) -> None:
    word, model = f"plum{uuid.uuid4().int % 10**6}", world.lab.model
    request = world.request(shell("echo kept > file"))
    first = world.finish(world.user.submit(f"The word is {word}. {request['prompt']}", engine=world.engine))
    for sandbox in world.user.get("/sandboxes", thread_id=first["thread_id"])["results"]:
        with suppress(KeyError, ProcessLookupError):  # It may have given way to another case's.
            os.kill(world.lab.stack.keepers()[sandbox["id"]], signal.SIGTERM)
    until(lambda: not world.user.get("/sandboxes", thread_id=first["thread_id"])["results"])
    question = "What was the word?" if world.live else model.script(recall(r"plum\d+"))
    expect(word in world.finish(world.user.submit(question, thread_id=first["thread_id"]))["result"], True)
    expect(world.look(first, "cat file"), "kept\n")


@case("model switch")
def model_switch(world: World) -> None:
    """Always on the scripted model, which alone can say what it was asked for."""
    model, user = world.lab.model, world.user.in_new_organization()
    model.connect(user, world.engine)
    thread: dict[str, str] = {}
    for name in LISTED_MODELS:
        prompt = model.script(say(name))
        run = user.run(prompt, engine=world.engine, model=name, **thread)
        expect((run["status"], [request.model for request in model.requests_for(prompt)]), ("completed", [name]))
        thread = {"thread_id": run["thread_id"]}


@case("secret containment", safe_in_production=True)
def secret_containment(world: World) -> None:
    value = f"secret-{uuid.uuid4().hex}"
    world.user.put("/secrets/JOURNEY_WORD", value=value)
    run = world.run(
        shell('echo "[$JOURNEY_WORD]"; printf %s "$JOURNEY_WORD" | wc -c > size; env'), secrets=["JOURNEY_WORD"]
    )
    expect(world.look(run, "cat size"), f"{len(value)}\n")
    stored = json.dumps([run, world.user.log(run["thread_id"]), world.user.get(f"/runs/{run['id']}/frames")])
    hidden = [value, world.user.key, "DATABASE_URL", *([world.lab.model.key] if world.laboratory else [])]
    expect([each for each in hidden if each in stored], [])


@case("web fetch through the proxy")
def web_fetch(world: World) -> None:
    allowed, closed = world.lab.open_site, world.lab.closed_site
    fetch = 'curl -s --noproxy "" --proxy "$http_proxy"'
    run = world.run(shell(f"{fetch} {allowed.url}/page > page; {fetch} {closed.url}/page; true"))
    expect(world.look(run, "cat page"), "from the web")
    expect((allowed.visits.count("/page"), closed.visits), (1, []))
    world.user.event(run, "warning", lambda data: data.get("host") == "127.0.0.1")
