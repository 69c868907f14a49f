"""Fills a child's workspace from the copy that its parent sent."""

from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.transfer import fetch_folder
from apps.sandboxes.keeper.turn import Turn


class Child(Feature):
    ORDER = 5  # Before the checkout, which then finds its repositories there.

    def configure(self, turn: Turn, config: Any) -> None:
        self._sha256 = config

    async def prepare(self, turn: Turn) -> None:
        await fetch_folder(turn, self._sha256, inside.WORKSPACE)


FEATURE = Child
