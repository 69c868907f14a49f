"""Gives the engine the memories that bear on its prompt."""

from typing import Any

from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.turn import Turn


class Memory(Feature):
    def configure(self, turn: Turn, config: Any) -> None:
        self._config = config

    async def prepare(self, turn: Turn) -> None:
        turn.text += self._config.get("text", "")
        turn.event(self._config["kind"], **self._config["data"])


FEATURE = Memory
