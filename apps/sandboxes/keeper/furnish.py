"""Makes sure, before a turn, that the thread's folder holds what the thread left in it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apps.sandboxes.keeper.turn import Turn

#: A file in the thread's folder, for as long as the rest of it is half a checkpoint.
RESTORING = "restoring"
#: A file in the thread's folder, once it has been used. It tells a workspace that is empty from one that was lost.
IN_USE = "in-use"


def is_intact(thread_folder: str) -> bool:
    folder = Path(thread_folder)
    # A power cut can lose the mark and keep the files, and then they must not be replaced.
    used = (folder / IN_USE).exists() or any(any(folder.glob(f"{part}/*")) for part in ("workspace", "home"))
    return used and not (folder / RESTORING).exists()


async def furnish(turn: "Turn") -> dict[str, Any] | None:
    """Returns a warning for the thread, if work has been lost."""
    config = turn.keeper.config
    if config.furnished:
        return None
    news = None
    if config.inherits and not is_intact(config.thread_folder):
        from apps.sandboxes.keeper.checkpoint import restore

        with turn.limits.waiting():
            news = await restore(config)
    Path(config.thread_folder, IN_USE).touch()
    config.furnished = True
    return news
