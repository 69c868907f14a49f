"""Gives a turn its secrets, and masks all that the thread has ever received."""

from typing import TYPE_CHECKING, Any

from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.masked_frames import MaskedFrames
from apps.sandboxes.keeper.turn import Turn

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper


class Secrets(Feature):
    ORDER = 0

    def __init__(self, keeper: "Keeper") -> None:
        super().__init__(keeper)
        self._frames = MaskedFrames()
        #: For what leaves the keeper in another way than as a frame.
        self.masker = self._frames.masker
        self._given: dict[str, str] = {}
        keeper.filters.append(self._frames)

    def configure(self, turn: Turn, config: dict[str, Any]) -> None:
        for value in config["mask"]:
            self._frames.add(value)
        if self._given.items() - config["env"].items():
            self.keeper.box.destroy()  # What an earlier turn left running has the withdrawn values.
        self._given = config["env"]
        turn.env |= config["env"]


FEATURE = Secrets
