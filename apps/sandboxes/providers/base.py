import json
import os
import re
import secrets
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from django.conf import settings

from apps.sandboxes.models import Sandbox, Workspace
from useagent import config

#: In a container or a pod: where the thread's volume and the engines are, and what starts the keeper.
THREAD_FOLDER = "/thread"
ENGINES_FOLDER = "/engines"
KEEPER_COMMAND = "useagent-keeper"
USER = 1000
RETRY_SECONDS = 2
PROXY_SETTINGS = {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
HELP = re.compile(r"\n(See|Run) 'docker [a-z ]*--help'.*$")


class Health(StrEnum):
    ALIVE = "alive"
    #: The keeper is dead, and its journal can be replayed.
    DEAD = "dead"
    #: There is no keeper and no journal.
    GONE = "gone"
    UNKNOWN = "unknown"


class ProviderError(Exception):
    """The runtime refused, or did not answer."""


@dataclass(frozen=True)
class Start:
    """An order to start a keeper."""

    sandbox: Sandbox
    token: str
    job: str = "serve"
    inherits: bool = False

    def told(self, **places: Any) -> str:
        """The keeper's `Config`, as JSON."""
        asked = {"url": settings.KEEPER_URL, "token": self.token, "job": self.job, "inherits": self.inherits}
        return json.dumps({**asked, "idle_seconds": settings.IDLE_SECONDS, **places})

    def container_environment(self) -> dict[str, str]:
        folder = f"{THREAD_FOLDER}/keepers/{self.sandbox.id}"
        told = self.told(folder=folder, thread_folder=THREAD_FOLDER, engines=ENGINES_FOLDER, hidden=[])
        return {**passed_on(PROXY_SETTINGS), "USEAGENT_KEEPER": told}


class Provider(Protocol):
    """Starts, probes and kills keepers. Each call may be repeated after a crash."""

    #: Sandboxes and workspaces record it, and only a provider with the same name touches them.
    machine: str

    def problem(self) -> str | None:
        """Why no sandbox can start here, and the fix, in one line. Every accept asks, so it must be quick."""

    def start(self, start: Start) -> None: ...

    def probe(self, sandbox: Sandbox) -> Health: ...

    def kill(self, sandbox: Sandbox) -> None: ...

    def kill_all(self) -> int:
        """Kill every keeper of this machine, without the database. Returns how many there were."""

    def last_words(self, sandbox: Sandbox) -> str:
        """Why its keeper died or never started, if that is known."""

    def forget(self, sandbox: Sandbox) -> None:
        """Remove what a dead generation left, but not the workspace."""

    def remove(self, workspace: Workspace) -> None:
        """Remove the files of a workspace whose generations are all forgotten."""


class Trial:
    """Asks a runtime until it has answered once. A failure is kept for a moment, as asking can be slow."""

    def __init__(self, ask: Callable[[], object], subject: str, fix: str) -> None:
        self._ask, self._subject, self._fix = ask, subject, fix
        self._problem: str | None = "It has not been asked."
        self._again_at = 0.0

    def problem(self) -> str | None:
        if self._problem and time.monotonic() >= self._again_at:
            try:
                self._ask()
                self._problem = None
            except ProviderError as error:
                self._problem = f"{self._subject} does not answer ({error}). {self._fix}"
                self._again_at = time.monotonic() + RETRY_SECONDS
        return self._problem


def keeper_name(sandbox: Sandbox, *, replays: int | None = None) -> str:
    """Of its container or pod. Each replay has one of its own, so the first is still there to say why it died."""
    return f"useagent-{sandbox.id}-{sandbox.replays if replays is None else replays}"


def volume_name(workspace_id: object) -> str:
    return f"useagent-{workspace_id}"


def passed_on(names: set[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.upper() in names}


def last_line(text: str) -> str:
    """But for Docker's pointer to its help, which follows each of its errors."""
    return HELP.sub("", text.strip()).strip().rpartition("\n")[2][-500:]


def this_machine() -> str:
    """The name is kept in the home, beside the workspaces, since a host's own name can change or be shared."""
    if chosen := os.environ.get("USEAGENT_MACHINE", "").strip():
        return chosen
    path = settings.HOME / "machine"
    if not path.exists():
        config.write_private(path, f"{socket.gethostname()}-{secrets.token_hex(3)}", replace=False)
    return path.read_text()
