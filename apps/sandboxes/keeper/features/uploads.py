"""Puts a run's uploads in the workspace, and tells the engine where they are."""

from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.transfer import fetch_file
from apps.sandboxes.keeper.turn import Turn

FOLDER = f"{inside.WORKSPACE}/uploads"


class Uploads(Feature):
    ORDER = 70  # After the checkout, which wants an empty folder.

    def configure(self, turn: Turn, config: Any) -> None:
        self._files = {f"{FOLDER}/{name}": sha256 for name, sha256 in config.items()}
        turn.text += "\n\nThe user attached these files:\n" + "\n".join(self._files)

    async def prepare(self, turn: Turn) -> None:
        # A folder that we make ignores itself, so that attachments never end up in a commit.
        await self.keeper.box.run(["sh", "-c", 'mkdir "$0" && echo "*" > "$0/.gitignore"', FOLDER], {})
        for path, sha256 in self._files.items():
            await fetch_file(turn, sha256, path)


FEATURE = Uploads
