"""Gives a thread its environment: variables and host folders on every turn, and set-up once.

Set-up runs the repository's code. So it gets its secrets and the public network, and fills the cache, only in a
workspace that no agent has touched.
"""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast

from apps.engines import inside
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.features.changes import Changes
from apps.sandboxes.keeper.features.fresh import Fresh
from apps.sandboxes.keeper.features.network import Network
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.scripts import run_written_script
from apps.sandboxes.keeper.setup_cache import SetupCache
from apps.sandboxes.keeper.turn import Turn

_FILLED_IN = re.compile(r"\$(PATH|HOME)\b|\$\{(PATH|HOME)\}")


class Environment(Feature):
    ORDER = 30

    def configure(self, turn: Turn, config: Any) -> None:
        self._config = config
        if not config:
            return
        for name, value in config["variables"].items():
            turn.env.setdefault(name, _FILLED_IN.sub(lambda found: inside.ENVIRONMENT[found[1] or found[2]], value))
        turn.mounts += [
            (source, target, False) for target, source in config["folders"].items() if Path(source).is_dir()
        ]

    async def prepare(self, turn: Turn) -> None:
        fresh, config = cast(Fresh, self.keeper.feature("fresh")), self._config
        due = config and self.keeper.notes.read("environment") != config["id"]
        if due and config["setup"].strip():
            changes = cast(Changes, self.keeper.feature("changes")) if "changes" in turn.prompt["features"] else None
            cache = SetupCache(turn, config, changes.snapshots if changes else None)
            if fresh.untouched:
                await self._set_up_untouched(turn, cache)
            else:
                async with changes.by_products(turn) if changes else nullcontext():
                    await self._set_up_touched(turn, cache)
        fresh.hand_over()
        if due:
            self.keeper.notes.write("environment", config["id"])

    async def _set_up_untouched(self, turn: Turn, cache: SetupCache) -> None:
        if await cache.restore():
            return
        await cache.watch()
        with cast(Network, self.keeper.feature("network")).opened():
            try:
                await self._run(turn, self._config["secrets"])
            finally:
                self.keeper.box.destroy()  # No process that has seen the secrets lives on.
        await cache.save()

    async def _set_up_touched(self, turn: Turn, cache: SetupCache) -> None:
        if not await cache.restore():
            turn.warn(
                "setup_restricted",
                "An agent has worked here, so set-up runs without its secrets, and reaches only allowed hosts.",
            )
            await self._run(turn, {})

    async def _run(self, turn: Turn, secrets: dict[str, str]) -> None:
        name = self._config["name"]
        if code := await run_written_script(
            turn, "setup", f"Setting up {name}", self._config["setup"], turn.env | secrets
        ):
            raise Failure(
                "setup_failed", f"The set-up of {name} exited with status {code}. The timeline has its output."
            )


FEATURE = Environment
