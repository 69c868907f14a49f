"""What a case is given: a user of a server, a way to have the engine under test act, and the outside world."""

import json
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from apps.engines.catalog import SHELL
from useagent.journeys.forge import Forge
from useagent.journeys.loopback import Loopback, Reply, Request
from useagent.journeys.model import ScriptedModel
from useagent.journeys.receiver import Receiver
from useagent.journeys.script import Step
from useagent.journeys.slack import Slack
from useagent.journeys.stack import Stack
from useagent.journeys.user import Json, User

#: Cases at a time. Most of a case is an engine's start, which keeps one core busy.
SIDE_BY_SIDE = 3
IN_WORDS = {
    "shell": "Run exactly this shell command, once:\n```sh\n{0}\n```",
    "edit": "In the file {0}, replace {1!r} with {2!r}.",
    "call": "Call the useagent tool {0} with exactly this input: {1}",
}


class Site(Loopback):
    """A web site. Sandboxes may reach one, and not its twin."""

    def __init__(self) -> None:
        super().__init__()
        self.visits: list[str] = []

    def answer(self, request: Request) -> Reply:
        self.visits.append(request.path)
        return Reply(200, b"from the web")


class Lab(NamedTuple):
    """A throwaway server, and the services around it."""

    stack: Stack
    model: ScriptedModel
    forge: Forge
    slack: Slack
    receiver: Receiver
    open_site: Site
    closed_site: Site


@dataclass
class World:
    user: User
    engine: str
    laboratory: Lab | None = None
    live: bool = False

    @property
    def lab(self) -> Lab:
        if not self.laboratory:
            raise AssertionError("This case cannot run against a server in production.")
        return self.laboratory

    def request(self, *steps: Step) -> Json:
        """A run request that makes the engine take these `shell`, `edit` and `call` steps."""
        if self.engine == SHELL:
            prompt = "\n".join(map(_as_shell, steps))
        elif self.live:
            prompt = "\n\n".join(["Do this in order and nothing else. Then say: Done.", *map(_in_words, steps)])
        else:
            prompt = self.lab.model.script(*steps)
        return {"prompt": prompt, "engine": self.engine}

    def submit(self, *steps: Step, **request: Any) -> Json:
        return self.user.submit(**self.request(*steps), **request)

    def finish(self, run: Json) -> Json:
        ended = self.user.wait(run, 600 if self.live else 300)
        if ended["status"] != "completed":
            raise AssertionError(f"The run is {ended['status']}: {ended['failure']}\n{self.user.output(run)[-2000:]}")
        return ended

    def run(self, *steps: Step, **request: Any) -> Json:
        return self.finish(self.submit(*steps, **request))

    def look(self, run: Json, script: str) -> str:
        """What a script prints in the run's workspace afterwards."""
        plain = {"engine": SHELL, "approvals": "auto", "thread_id": run["thread_id"]}
        return self.finish(self.user.submit(script, **plain))["result"] or ""


def _as_shell(step: Step) -> str:
    if step.kind == "call":
        return shlex.join(["useagent-tool", step.details[0], json.dumps(step.details[1])])
    if step.kind == "edit":
        path, old, new = step.details
        return shlex.join(["sed", "-i", f"s|{old}|{new}|", path])
    return step.details[0]


def _in_words(step: Step) -> str:
    return IN_WORDS[step.kind].format(*(json.dumps(d) if isinstance(d, dict) else d for d in step.details))


@contextmanager
def open_world(plan: dict[str, Any]) -> Iterator[World]:
    engine, live = plan.get("engine", SHELL), plan.get("live")
    if "url" in plan:
        yield World(User(plan["url"], plan["key"]), engine)
        return
    if "engines_folder" in plan:
        os.environ["USEAGENT_ENGINES_DIR"] = plan["engines_folder"]
    with ExitStack() as held:
        home = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="useagent-journeys-")))
        model, forge = held.enter_context(ScriptedModel()), held.enter_context(Forge())
        slack, receiver = held.enter_context(Slack()), held.enter_context(Receiver())
        sites = held.enter_context(Site()), held.enter_context(Site())
        settings = {**slack.settings, **receiver.settings, "USEAGENT_GIT_PRIVATE_HOSTS": forge.host}
        settings |= {"USEAGENT_SANDBOX_PRIVATE_HOSTS": sites[0].host, "USEAGENT_STALL_SECONDS": "1"}
        settings |= {"USEAGENT_MAX_SANDBOXES": str(SIDE_BY_SIDE + 2)}
        if live:  # A million tokens stand for a dollar where the price is unknown, as in the default limits.
            settings |= {
                "USEAGENT_MAX_DAILY_USD": live["budget"],
                "USEAGENT_MAX_DAILY_TOKENS": f"{live['budget'] * 1e6:.0f}",
            }
        stack = held.enter_context(Stack(home, **settings))
        user = User(stack.url, stack.api_key)
        forge.connect(user)
        if live:
            user.post("/connections", engine=engine, **live["connection"])
        elif engine != SHELL:
            model.connect(user, engine)
        yield World(user, engine, Lab(stack, model, forge, slack, receiver, *sites), bool(live))
