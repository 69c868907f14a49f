"""Captures each run's diff before its seal. A run's diff starts where the last one that was stored ended."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, cast

from apps.sandboxes.keeper import leaks
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.features.repos import Repos
from apps.sandboxes.keeper.git.command import GitError, some_of
from apps.sandboxes.keeper.git.snapshots import Snapshots
from apps.sandboxes.keeper.outcome import Outcome
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.transfer import send_output
from apps.sandboxes.keeper.turn import Turn

#: `git apply` passes over a line before the first file.
LEFT_OUT = "# Left out, for holding the value of a secret: {}\n"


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
                of_run, left_out = await self._store(turn, self.last)
                of_thread = of_run if self.last == self.base else (await self._store(turn, self.base))[0]
                if left_out:
                    cause = "they hold the value of a secret. The workspace has them, and a reply can remove it."
                    turn.warn("secret_in_diff", f"The diff leaves out these files, as {cause} Files: {left_out}")
                counts = await self.snapshots.count(self.last, self.end)
                turn.record({"type": "diff", "of_run": of_run, "of_thread": of_thread, "counts": counts})
                await turn.recorder.sync()
                self.start_next_diff_at(self.end)
            self._captured = not turn.stopping or self.last == self.end  # A stop may have cut it short.

    async def _store(self, turn: Turn, since: str) -> tuple[str | None, str]:
        """The patch's hash, and the files that it leaves out. Masking them would put wrong bytes in a checkout."""
        if since == self.end:
            return None, ""
        git, end, left_out = self.snapshots.git, self.end, ""
        changes = await leaks.changes_with_secrets(turn, git, since, end)
        if shown := [change[:3] for change in changes if await self._would_show(turn, since, change)]:
            end = await self.snapshots.with_entries(end, shown)
            names = await git.paths("diff-tree", "-r", "-z", "--name-only", end, self.end)
            left_out = " ".join(some_of([leaks.masked(turn, name) for name in names]).split())
        argv = git.argv("diff-tree", "-r", "--patch", "--binary", "--full-index", since, end)
        argv = ["sh", "-c", 'printf %s "$0"; exec "$@"', LEFT_OUT.format(left_out) if left_out else "", *argv]
        sent = await send_output(turn, argv, env=git.env, max_bytes=self._max_bytes, what="The diff")
        return sent.sha256, left_out

    async def _would_show(self, turn: Turn, since: str, change: leaks.Change) -> bool:
        """A secret that both versions of a text have may lie far from the lines that changed."""
        if change.before != change.after:
            return True
        patch = await self.snapshots.git("diff-tree", "-r", "-p", since, self.end, "--", f":(literal){change.path}")
        # Each version without the patch's marks, and each hunk's heading, which git cuts short.
        sides = [re.sub(rf"(?m)^\{other}.*\n|^[-+ ]", "", patch) for other in "+-"]
        texts = [change.path, *sides, *re.findall("(?m)^@@.*", patch)]
        return "\nBinary files " in patch or any(leaks.masked(turn, text) != text for text in texts)

    @contextmanager
    def _warning(self, turn: Turn) -> Iterator[None]:
        try:
            with turn.limits.waiting():
                yield
        except (GitError, Refusal) as error:
            turn.warn("diff_failed", f"The diff could not be captured, but the workspace has the work. {error}")


FEATURE = Changes
