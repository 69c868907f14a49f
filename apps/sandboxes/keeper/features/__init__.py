"""Steps that later apps add around a turn. A prompt names the ones that it needs, and only those are imported.

`features/NAME.py` defines `FEATURE`, a subclass of `Feature`. One instance lives as long as the keeper.
"""

from typing import TYPE_CHECKING, Any

from apps.sandboxes.keeper.outcome import Outcome

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper
    from apps.sandboxes.keeper.turn import Turn


class Feature:
    #: Lower goes first, in every phase.
    ORDER = 50

    def __init__(self, keeper: "Keeper") -> None:
        self.keeper = keeper

    def configure(self, turn: "Turn", config: Any) -> None:
        """Before anything is recorded or run. Set `turn.env`, `turn.mounts`, `turn.permit` or filters here."""

    async def prepare(self, turn: "Turn") -> None:
        """Before the engine is prompted. It may raise `Failure`."""

    async def conclude(self, turn: "Turn") -> None:
        """After the engine has completed its turn. It may raise `Failure`."""

    async def finish(self, turn: "Turn", outcome: Outcome) -> None:
        """Before the seal, whatever the outcome. After a stop, what ran in the sandbox is already dead."""

    def obey(self, turn: "Turn", instruction: dict[str, Any]) -> None:
        """A `tell` instruction for this feature. The same one may come many times."""
