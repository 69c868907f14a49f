"""Captures each run's diff before its seal. A run's diff starts where the last one that was stored ended."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, cast

from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.features.repos import Repos
from apps.sandboxes.keeper.git.command import GitError
from apps.sandboxes.keeper.git.snapshots import Snapshots
from apps.sandboxes.keeper.outcome import Outcome
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.transfer import send_output
from apps.sandboxes.keeper.turn import Turn


class Changes(Feature):
    ORDER = 90  # After all else that puts files in the workspace.

    def configure(self, turn: Turn, config: Any) -> None:
        self._max_bytes: int = config["max_bytes"]
        self._captured = False
        #: The snapshots from when the thread's first turn began, and from when the last diff ended.
        self.base, self.last = "", ""
        #: The snapshot from the end of this turn.
        self.end = ""

    @property
    def snapshots(self) -> Snapshots:
        return cast(Repos, self.keeper.feature("repos")).snapshots

    async def prepare(self, turn: Turn) -> None:
        self.base, self.last = self.keeper.notes.read("changes") or ("", "")
        with self._warning(turn):
            if not self.base:
                await self.snapshots.leave_out_what_is_new()
                self.base = await self.snapshots.take()
                self.start_next_diff_at(self.base)
            elif attached := turn.prompt["features"].get("uploads"):
                await self.snapshots.leave_out([f"uploads/{name}" for name in attached])

    async def conclude(self, turn: Turn) -> None:
        await self.capture(turn)

    async def finish(self, turn: Turn, outcome: Outcome) -> None:
        await self.capture(turn)

    @asynccontextmanager
    async def by_products(self, turn: Turn) -> AsyncIterator[None]:
        """New files that the block makes are left out of every diff."""
        with self._warning(turn):
            await self.snapshots.stage()
        yield
        with self._warning(turn):
            await self.snapshots.leave_out_what_is_new()

    def start_next_diff_at(self, snapshot: str) -> None:
        self.last = snapshot
        self.keeper.notes.write("changes", (self.base, self.last))

    async def capture(self, turn: Turn) -> None:
        if self.base and not self._captured:
            with self._warning(turn):
                self.end = await self.snapshots.take()
                of_run = await self._store(turn, self.last)
                of_thread = of_run if self.last == self.base else await self._store(turn, self.base)
                counts = await self.snapshots.count(self.last, self.end)
                turn.record({"type": "diff", "of_run": of_run, "of_thread": of_thread, "counts": counts})
                await turn.recorder.sync()
                self.start_next_diff_at(self.end)
            self._captured = not turn.stopping or self.last == self.end  # A stop may have cut it short.

    async def _store(self, turn: Turn, since: str) -> str | None:
        if since == self.end:
            return None
        git = self.snapshots.git
        argv = git.argv("diff-tree", "-r", "--patch", "--binary", "--full-index", since, self.end)
        return (await send_output(turn, argv, env=git.env, max_bytes=self._max_bytes, what="The diff")).sha256

    @contextmanager
    def _warning(self, turn: Turn) -> Iterator[None]:
        try:
            with turn.limits.waiting():
                yield
        except (GitError, Refusal) as error:
            turn.warn("diff_failed", f"The diff could not be captured, but the workspace has the work. {error}")


FEATURE = Changes
