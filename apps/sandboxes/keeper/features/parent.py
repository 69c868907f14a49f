"""Keeps a parent's spend limits down by what its children hold."""

from typing import Any

from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.turn import Turn


class Parent(Feature):
    def obey(self, turn: Turn, instruction: dict[str, Any]) -> None:
        turn.limits.values.update(instruction["limits"])


FEATURE = Parent
