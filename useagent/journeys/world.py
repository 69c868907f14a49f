"""What a case is given: a user of a server, and a way to have the engine under test do something."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from useagent.journeys.stack import Stack
from useagent.journeys.user import Json, User


@dataclass
class World:
    user: User
    engine: str
    #: None in production.
    stack: Stack | None

    def request(self, script: str) -> Json:
        """A run request that makes the engine run a shell script."""
        return {"prompt": script, "engine": self.engine}

    def submit(self, script: str, **request: Any) -> Json:
        return self.user.submit(**self.request(script), **request)


@contextmanager
def open_world(plan: dict[str, Any]) -> Iterator[World]:
    engine = plan.get("engine", "shell")
    if "url" in plan:
        yield World(User(plan["url"], plan["key"]), engine, None)
        return
    with tempfile.TemporaryDirectory(prefix="useagent-journeys-") as home, Stack(Path(home)) as stack:
        yield World(User(stack.url, stack.api_key), engine, stack)
