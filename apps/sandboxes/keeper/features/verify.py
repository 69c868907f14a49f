"""Runs the request's `verify` command after a completed turn."""

from contextlib import nullcontext
from typing import Any, cast

from apps.core.text import clip
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.features.changes import Changes
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.scripts import run_written_script
from apps.sandboxes.keeper.turn import Turn


class Verify(Feature):
    ORDER = 85

    def configure(self, turn: Turn, config: Any) -> None:
        self._command: str = config

    async def conclude(self, turn: Turn) -> None:
        changes = cast(Changes, self.keeper.feature("changes")) if "changes" in turn.prompt["features"] else None
        async with changes.by_products(turn) if changes else nullcontext():
            code = await run_written_script(turn, "verify", f"Verifying: {self._command}", self._command, turn.env)
        if code:
            if changes:
                await changes.capture(turn)  # Here it can wait for the backend as long as the run may last.
            raise Failure("verify_failed", f"`{clip(self._command, 200)}` exited with status {code}.")


FEATURE = Verify
