"""Runs git inside the sandbox, with none of the configuration that the agent may have left in its home."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from apps.core import kinds
from apps.engines import inside
from apps.sandboxes.keeper.box import Box
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.turn import Turn

#: Our own files, in the thread's home.
STATE = f"{inside.HOME}/.useagent"
RELAY = f"{inside.DESK_URL}/git"
#: How each form of address starts, and where the relay serves it.
ROUTES = {
    "https://": f"{RELAY}/https/",
    "http://": f"{RELAY}/http/",
    "ssh://": f"{RELAY}/ssh/",
    "git@": f"{RELAY}/scp/",
}
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
MAX_OUTPUT_BYTES = 64 * 2**20
NAMED = 10

_SETTINGS = {
    **{f"url.{relayed}.insteadOf": start for start, relayed in ROUTES.items()},
    "core.fsmonitor": "false",
    "core.hooksPath": "/dev/null",
    "core.safecrlf": "false",
    "gc.auto": "0",
    "init.defaultBranch": "main",
}
_ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "http",
}


class GitError(Exception):
    """The message is git's own reason, or ours."""


@dataclass(frozen=True)
class Git:
    box: Box
    folder: str = inside.WORKSPACE
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def env(self) -> dict[str, str]:
        return _ENVIRONMENT | self.variables

    def at(self, folder: str) -> Self:
        return replace(self, folder=folder)

    def using(self, **variables: str) -> Self:
        return replace(self, variables=self.variables | variables)

    def argv(self, *arguments: str) -> list[str]:
        settings = (part for name, value in _SETTINGS.items() for part in ("-c", f"{name}={value}"))
        return ["git", "-C", self.folder, *settings, *arguments]

    async def __call__(self, *arguments: str, stdin: str = "", fine: tuple[int, ...] = (0,)) -> str:
        return await self._run(self.argv(*arguments), stdin, fine)

    async def paths(self, *arguments: str, fine: tuple[int, ...] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return (await self(*arguments, fine=fine)).split("\0")[:-1]

    async def resolve(self, name: str) -> str | None:
        return await self("rev-parse", "--quiet", "--verify", name, fine=(0, 1)) or None

    async def shell(self, script: str, *arguments: str, stdin: str = "") -> str:
        """For what is done to files. Values go in as arguments, never into the script."""
        return await self._run(["sh", "-ec", f'cd "$0"\n{script}', self.folder, *arguments], stdin, (0,))

    async def _run(self, argv: list[str], stdin: str, fine: tuple[int, ...]) -> str:
        given = stdin.encode(errors="surrogateescape")
        code, out, errors = await self.box.run(argv, self.env, stdin=given, keep=MAX_OUTPUT_BYTES)
        if code not in fine:
            raise GitError(_reason(errors[-4000:].decode(errors="replace")) or f"git exited with status {code}.")
        if len(out) == MAX_OUTPUT_BYTES:
            raise GitError(f"The list of files is longer than {MAX_OUTPUT_BYTES:,} bytes.")
        return out.decode(errors="surrogateescape").removesuffix("\n")


def listed(entries: Iterable[str]) -> str:
    """The input of a command that was given `-z`."""
    return "".join(f"{entry}\0" for entry in entries)


def some_of(paths: list[str]) -> str:
    """For a message."""
    return ", ".join(paths[:NAMED]) + (f" and {len(paths) - NAMED:,} more" if len(paths) > NAMED else "")


def _reason(errors: str) -> str:
    for start, relayed in ROUTES.items():
        errors = errors.replace(relayed, start)
    lines = (line.rstrip() for line in errors.splitlines() if not line.startswith("hint:"))
    return "\n".join(dict.fromkeys(filter(None, lines)))


@asynccontextmanager
async def step(turn: Turn, tool_id: str, title: str, failure_code: str) -> AsyncIterator[list[str]]:
    """Shows a block in the timeline, with the lines that it adds to the list. An error fails the run."""
    turn.record(
        {"type": "event", "kind": kinds.TOOL_STARTED, "data": {"tool_id": tool_id, "title": title, "kind": "other"}}
    )
    said: list[str] = []
    failure = None
    try:
        with turn.limits.waiting():
            yield said
    except (GitError, Refusal) as error:
        said.append(str(error))
        failure = Failure(failure_code, f"{title} failed: {error}")
    if not turn.stopping:
        if said:
            turn.event(kinds.TOOL_OUTPUT, tool_id=tool_id, text="\n".join(said) + "\n")
        turn.event(kinds.TOOL_FINISHED, tool_id=tool_id, status="failed" if failure else "completed", exit_code=None)
    if failure:
        raise failure
