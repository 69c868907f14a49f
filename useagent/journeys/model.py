"""A model API on loopback that follows scripts, in the four dialects that engines speak.

with ScriptedModel() as model:
    engine = model.connect(user, "opencode")
    user.run(model.script(shell("echo old > a.txt"), edit("a.txt", "old", "new"), say("Done.")), engine=engine)
"""

import itertools
import json
import re
import threading
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self

from apps.engines.catalog import PACKAGED
from apps.engines.install import install
from apps.engines.providers import PROVIDERS
from useagent import config
from useagent.journeys.dialects import DIALECTS, INPUT_TOKENS, Part, offered_tools, user_text
from useagent.journeys.script import Json, Step, say, tool_calls
from useagent.journeys.stack import until
from useagent.journeys.user import User

ENGINES = tuple(PACKAGED)
#: The only model that it refuses.
MISSING_MODEL = "no-such-model"
LISTED_MODELS = ("scripted", "scripted-large")
_MARK = re.compile(r"script-[0-9a-f]{8}")


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    model: str
    text: str
    #: The script that it moved on, or None for a side request such as a title.
    script: str | None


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


class ScriptedModel(ThreadingHTTPServer):
    """Every answer reports 1,000 tokens in and 50 out."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = f"sk-scripted-{uuid.uuid4().hex}"
        self.requests: list[Request] = []
        self.scripts: dict[str, Script] = {}
        self.closed = False

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closed = True
        self.shutdown()
        self.server_close()

    def script(self, *steps: Step, forever: bool = False) -> str:
        """A prompt that makes the model take these steps. It may be part of a longer one."""
        mark = f"script-{uuid.uuid4().hex[:8]}"
        self.scripts[mark] = Script(itertools.cycle(steps) if forever else steps)
        return f"Follow {mark}."

    def requests_for(self, prompt: str) -> list[Request]:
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


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def log_message(self, format: str, *args: Any) -> None:
        """Tests read `requests`."""

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self._has_key():
            self._answer(200, {"data": [{"id": name} for name in LISTED_MODELS]})

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        body, path = json.loads(text), self.path.partition("?")[0]
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        dialect = next((speak for ending, speak in DIALECTS.items() if path.endswith(ending)), None)
        offered, said = offered_tools(body), user_text(body)
        marks = [mark for mark in _MARK.findall(said) if mark in self.server.scripts]
        mark = marks[-1] if marks and offered and dialect and "format" not in body.get("text", {}) else None
        self.server.requests.append(Request(self.path, dict(self.headers), model, text, mark))
        if not self._has_key():
            return
        if model == MISSING_MODEL:
            return self._refuse(404, f"The model {model} does not exist.")
        if not dialect:
            return self._answer(200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
        steps = self.server.scripts[mark].take(offered, text) if mark else [say("Done.")]
        if steps[-1].kind == "fail":
            return self._refuse(*steps[-1].details)
        events = dialect(model, self._parts(steps, text))
        if body.get("stream") or "stream" in path:
            return self._stream(events)
        self._answer(200, next(event for event in reversed(list(events)) if "usage" in str(event)))

    def _has_key(self) -> bool:
        given = (self.headers.get(name, "") for name in ("Authorization", "x-api-key", "x-goog-api-key"))
        key = "".join(given).removeprefix("Bearer ")
        if key != self.server.key:
            self._refuse(401, f"Incorrect API key provided: {key}")
        return key == self.server.key

    def _parts(self, steps: list[Step], request: str) -> Iterator[Part]:
        for step in steps:
            match step.kind, step.details:
                case "cut", _:
                    raise ConnectionAbortedError
                case "wait", (ready,):
                    until(lambda: self.server.closed or ready(), 600)
                case kind, (part,):
                    yield kind, part(request) if callable(part) else part

    def _stream(self, events: Iterable[Json | str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def _refuse(self, status: int, message: str) -> None:
        self._answer(status, {"type": "error", "error": {"type": "api_error", "code": status, "message": message}})

    def _answer(self, status: int, body: Any) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
