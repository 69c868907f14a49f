"""Knows whether any agent has touched the workspace, and starts an unfinished clone or set-up again from nothing."""

from pathlib import Path

from apps.engines import inside
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.turn import Turn

_WIPE = 'chmod -R u+rwX "$@"; find "$@" -mindepth 1 -delete'


class Fresh(Feature):
    ORDER = 8  # After a child's copy of its parent's workspace, and before the clone.
    untouched = False

    async def prepare(self, turn: Turn) -> None:
        keeper = self.keeper
        folders = (Path(keeper.config.thread_folder, name) for name in ("workspace", "home"))
        unfinished = keeper.notes.read("unfinished")
        self.untouched = unfinished or not any(any(folder.iterdir()) for folder in folders)
        if self.untouched:
            keeper.notes.write("unfinished", True)
            if keeper.engine:
                keeper.box.destroy()  # An earlier turn may have left a program running, though no file.
        if unfinished:
            keeper.notes.write("repos", None)
            with turn.limits.waiting():
                await keeper.box.run(["sh", "-c", _WIPE, "sh", inside.WORKSPACE, inside.HOME], {})

    def hand_over(self) -> None:
        """From here on the files are somebody's work."""
        if self.untouched:
            self.keeper.notes.write("unfinished", False)


FEATURE = Fresh
