from enum import StrEnum
from typing import Protocol

from apps.sandboxes.models import Sandbox


class Health(StrEnum):
    ALIVE = "alive"
    #: The keeper is dead, and its journal can be replayed.
    DEAD = "dead"
    #: There is no keeper and no journal.
    GONE = "gone"
    UNKNOWN = "unknown"


class Provider(Protocol):
    """Starts, probes and kills keepers. Each call may be repeated after a crash."""

    #: Sandboxes and workspaces record it, and only a provider with the same name touches them.
    machine: str

    def problem(self) -> str | None:
        """Why no sandbox can start here, and the fix, in one line. Every accept asks, so it must be quick."""

    def start(self, sandbox: Sandbox, token: str, *, replay: bool = False) -> None: ...

    def probe(self, sandbox: Sandbox) -> Health: ...

    def kill(self, sandbox: Sandbox) -> None: ...

    def last_words(self, sandbox: Sandbox) -> str:
        """The end of a dead keeper's log."""

    def forget(self, sandbox: Sandbox) -> None:
        """Remove what a dead generation left, but not the workspace."""
