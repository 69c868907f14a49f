"""Gives a thread its environment: variables and host folders on every turn, and set-up once.

Set-up runs the repository's code. So it gets its secrets and the public network, and fills the cache, only in a
workspace that no agent has touched.
"""

import re
from pathlib import Path
from typing import Any, cast

from apps.engines import inside
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.features.changes import Changes
from apps.sandboxes.keeper.features.repos import Repos, is_empty
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.scripts import run_written_script
from apps.sandboxes.keeper.setup_cache import SetupCache
from apps.sandboxes.keeper.turn import Turn

#: What the note `environment` says before it says which one was set up. After `TRIED`, a set-up has failed.
UNTOUCHED, TRIED = "untouched", "tried"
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
        self._home_was_empty = is_empty(self.keeper, "home")

    async def prepare(self, turn: Turn) -> None:
        state = self.keeper.notes.read("environment")
        if self._config and state != self._config["id"] and self._config["setup"].strip():
            repos = cast(Repos, self.keeper.feature("repos")) if "repos" in turn.prompt["features"] else None
            if not state and self._home_was_empty and (repos.alone if repos else is_empty(self.keeper, "workspace")):
                self.keeper.notes.write("environment", state := UNTOUCHED)
            cache = SetupCache(turn, self._config, repos and repos.snapshots)
            if state in (UNTOUCHED, TRIED):
                await self._set_up_untouched(turn, cache if state == UNTOUCHED else None)
            elif repos:
                async with cast(Changes, self.keeper.feature("changes")).by_products(turn):
                    await self._set_up_touched(turn, cache)
            else:
                await self._set_up_touched(turn, cache)
        self.keeper.notes.write("environment", self._config and self._config["id"])

    async def _set_up_untouched(self, turn: Turn, cache: SetupCache | None) -> None:
        if cache and await cache.restore():
            return
        self.keeper.notes.write("environment", TRIED)
        self.keeper.box.destroy()
        if cache:
            await cache.watch()
        try:
            await self._run(turn, self._config["secrets"])
        finally:
            self.keeper.box.destroy()  # No process that has seen the secrets lives on.
        if cache:
            await cache.save()

    async def _set_up_touched(self, turn: Turn, cache: SetupCache) -> None:
        if not await cache.restore():
            turn.warn("setup_restricted", "An agent has worked here, so set-up runs without its secrets or network.")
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
