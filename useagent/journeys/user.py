"""A user of the public API, spelled out in plain HTTP so that it proves the API and not the SDK."""

import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import httpx
from websockets.sync.client import ClientConnection, connect

from apps.engines import inside
from useagent.journeys.stack import until

Json = dict[str, Any]
#: Seconds to wait for a run to get somewhere. On a busy machine, an engine's start alone takes 30.
PATIENCE = 180


class User:
    def __init__(self, url: str, key: str, note: Callable[[str], object] = lambda line: None) -> None:
        """`note` hears of each answer, and of each run's end. It gets no body, since one may hold a key."""
        self.url, self.key, self._note = url, key, note
        self.headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(
            base_url=f"{url}/api/v1",
            headers=self.headers,
            timeout=90,
            trust_env=False,
            verify=url.startswith("https"),
            event_hooks={"response": [lambda got: note(f"{got.request.method} {got.url.path}: {got.status_code}")]},
        )

    def in_new_organization(self) -> Self:
        """The caller must be a superuser."""
        made = self.post("/organizations", name=f"journey-{uuid.uuid4().hex[:12]}")
        return type(self)(self.url, made["key"], self._note)

    def get(self, path: str, **query: Any) -> Any:
        """It rides out a restart."""
        deadline = time.monotonic() + 60
        while True:
            try:
                response = self.http.get(path, params=query or None)
                if response.status_code != 503 or time.monotonic() > deadline:
                    return _body(response)
            except httpx.TransportError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

    def post(self, path: str, /, **body: Any) -> Any:
        return _body(self.http.post(path, json=body))

    def put(self, path: str, /, **body: Any) -> Any:
        return _body(self.http.put(path, json=body))

    def add_puppet(self) -> str:
        """Register the agent in `puppet.py`, and return its name."""
        command = [f"{inside.PYTHON}/bin/python3", "-ISc", Path(__file__).with_name("puppet.py").read_text()]
        self.post("/engines", name="puppet", command=command, env={"LD_LIBRARY_PATH": f"{inside.PYTHON}/lib"})
        return "puppet"

    def submit(self, prompt: str, **request: Any) -> Json:
        """The engine is `shell`, unless the request or its thread names another."""
        default = {} if "thread_id" in request else {"engine": "shell"}
        return self.post("/runs", prompt=prompt, **default | request)

    def wait(self, run: Json, seconds: float = PATIENCE) -> Json:
        def ended() -> Json | None:
            now = self.get(f"/runs/{run['id']}", wait=min(seconds, 20))
            return now if now["finished_at"] else None

        found = until(ended, seconds, f"run {run['id']} to end")
        self._note(f"Run {found['id']} on {found['engine']}: {found['status']}")
        return found

    def run(self, prompt: str, **request: Any) -> Json:
        return self.wait(self.submit(prompt, **request))

    def reply(self, run: Json, prompt: str, **request: Any) -> Json:
        return self.run(prompt, thread_id=run["thread_id"], **request)

    def log(self, thread_id: str) -> list[Json]:
        events, page = [], f"/threads/{thread_id}/events?limit=10000"
        while page:
            found = self.get(page)
            events += found["results"]
            page = found["next"]
        return events

    def events(self, run: Json, kind: str | None = None) -> list[Json]:
        return [e for e in self.log(run["thread_id"]) if e["run_id"] == run["id"] and kind in (None, e["kind"])]

    def event(self, run: Json, kind: str, matches: Callable[[Json], object] = lambda data: True) -> Json:
        """Wait for an event, and return its data."""
        found = until(lambda: [e for e in self.events(run, kind) if matches(e["data"])], PATIENCE, kind)
        return found[0]["data"]

    def output(self, run: Json, kind: str = "tool.output") -> str:
        return "".join(event["data"]["text"] for event in self.events(run, kind))

    def wait_for_output(self, run: Json, text: str, kind: str = "tool.output") -> None:
        until(lambda: text in self.output(run, kind), PATIENCE, f"the output {text!r}")

    def socket(self, thread_id: str, after: int | None = None, **options: Any) -> ClientConnection:
        query = "" if after is None else f"?after={after}"
        address = f"{self.url.replace('http', 'ws', 1)}/ws/threads/{thread_id}{query}"
        return connect(address, additional_headers=self.headers, proxy=None, **options)


def read_events(socket: ClientConnection, stop: Callable[[Json], object], into: list[Json]) -> list[Json]:
    """Add events to a list, up to and including the message with one that satisfies `stop`."""
    while True:
        events = json.loads(socket.recv(PATIENCE)).get("events", [])
        into += events
        if any(map(stop, events)):
            return into


def _body(response: httpx.Response) -> Any:
    if response.is_error:
        raise AssertionError(f"{response.request.method} {response.url}: {response.status_code} {response.text[:2000]}")
    return response.json() if response.content else None
