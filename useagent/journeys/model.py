"""A model API on loopback that follows scripts, in the four dialects that engines speak.

with ScriptedModel() as model:
    engine = model.connect(user, "opencode")
    user.run(model.script(shell("echo old > a.txt"), edit("a.txt", "old", "new"), say("Done.")), engine=engine)
"""

import itertools
import json
import re
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from apps.engines.catalog import PACKAGED
from apps.engines.install import install
from apps.engines.providers import PROVIDERS
from useagent import config
from useagent.journeys.dialects import DIALECTS, INPUT_TOKENS, Part, offered_tools, user_text
from useagent.journeys.loopback import Loopback, Reply, Request
from useagent.journeys.script import Json, Step, say, tool_calls
from useagent.journeys.stack import until
from useagent.journeys.user import User

ENGINES = tuple(PACKAGED)
#: The only model that it refuses.
MISSING_MODEL = "no-such-model"
LISTED_MODELS = ("scripted", "scripted-large")
_MARK = re.compile(r"script-[0-9a-f]{8}")


class Asked(NamedTuple):
    path: str
    headers: dict[str, str]
    model: str
    text: str
    #: The script that it moved on, or None for a side request such as a title.
    script: str | None
    #: The names of the tools that it offered.
    tools: list[str]


class Script:
    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps, self._ahead = iter(steps), deque[Step]()

    def take(self, offered: list[str], request: str) -> list[Step]:
        """The steps of one answer: up to a tool call, a failure or the end."""
        taken: list[Step] = []
        while step := (self._ahead.popleft() if self._ahead else next(self._steps, None)):
            if step.kind in ("shell", "edit", "plan", "call"):
                self._ahead.extend(Step("tool", (each,)) for each in tool_calls(step, offered, request))
                continue
            taken.append(step)
            if step.kind in ("tool", "fail", "cut"):
                break
        return taken or [say("Done.")]


class ScriptedModel(Loopback):
    """Every answer reports 1,000 tokens in and 50 out."""

    def __init__(self) -> None:
        super().__init__()
        self.key = f"sk-scripted-{uuid.uuid4().hex}"
        self.requests: list[Asked] = []
        self.scripts: dict[str, Script] = {}

    def script(self, *steps: Step, forever: bool = False) -> str:
        """A prompt that makes the model take these steps. It may be part of a longer one."""
        mark = f"script-{uuid.uuid4().hex[:8]}"
        self.scripts[mark] = Script(itertools.cycle(steps) if forever else steps)
        return f"Follow {mark}."

    def requests_for(self, prompt: str) -> list[Asked]:
        return [request for request in self.requests if request.script and request.script in prompt]

    def connect(self, user: User, engine: str = "opencode", **connection: Any) -> str:
        """Install the engine and make it, on this server, the default of a superuser's organization."""
        install(PACKAGED[engine], config.engines_folder())
        vendor = next((name for name, each in PROVIDERS.items() if each.engine == engine and each.model), "scripted")
        provider = connection.pop("provider", vendor)
        fixed = {"provider": provider, "engine": engine, "base_url": self.base_url(provider), "key": self.key}
        user.post("/connections", **fixed | ({} if provider in PROVIDERS else {"model": "scripted"}) | connection)
        return engine

    def base_url(self, provider: str) -> str:
        return self.url if provider in ("anthropic", "google") else f"{self.url}/v1"

    def script_in(self, said: str) -> str | None:
        """The script that the user named last."""
        return next((mark for mark in reversed(_MARK.findall(said)) if mark in self.scripts), None)

    def answer(self, request: Request) -> Reply:
        if request.method == "GET":
            return self._bad_key(request) or Reply(200, {"data": [{"id": name} for name in LISTED_MODELS]})
        text = request.body.decode()
        body, path = json.loads(text), request.path.partition("?")[0]
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        dialect = next((speak for ending, speak in DIALECTS.items() if path.endswith(ending)), None)
        offered = offered_tools(body)
        mark = self.script_in(user_text(body)) if offered and dialect and "format" not in body.get("text", {}) else None
        self.requests.append(Asked(request.path, dict(request.headers), model, text, mark, offered))
        if refusal := self._bad_key(request):
            return refusal
        if model == MISSING_MODEL:
            return _refusal(404, f"The model {model} does not exist.")
        if not dialect:
            return Reply(200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
        steps = self.scripts[mark].take(offered, text) if mark else [say("Done.")]
        if steps[-1].kind == "fail":
            return _refusal(*steps[-1].details)
        events = dialect(model, self._parts(steps, text))
        if body.get("stream") or "stream" in path:
            return Reply(200, map(_server_sent, events), (("Content-Type", "text/event-stream"),))
        return Reply(200, next(event for event in reversed(list(events)) if "usage" in str(event)))

    def _bad_key(self, request: Request) -> Reply | None:
        given = (request.headers.get(name, "") for name in ("Authorization", "x-api-key", "x-goog-api-key"))
        key = "".join(given).removeprefix("Bearer ")
        return None if key == self.key else _refusal(401, f"Incorrect API key provided: {key}")

    def _parts(self, steps: list[Step], request: str) -> Iterator[Part]:
        for step in steps:
            match step.kind, step.details:
                case "cut", _:
                    raise ConnectionAbortedError
                case "wait", (ready,):
                    until(lambda: self.closing.is_set() or ready(), 600)
                case kind, (part,):
                    yield kind, part(request) if callable(part) else part


def _server_sent(event: Json | str) -> bytes:
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


def _refusal(status: int, message: str) -> Reply:
    return Reply(status, {"type": "error", "error": {"type": "api_error", "code": status, "message": message}})
