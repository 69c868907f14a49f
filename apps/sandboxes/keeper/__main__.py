"""Started by a provider, with its configuration as JSON: on stdin, or in a container in `USEAGENT_KEEPER`."""

import json
import os
import sys
from pathlib import Path

from apps.sandboxes.keeper.bubblewrap import Bubblewrap, problem
from apps.sandboxes.keeper.config import PARTS, Config


def detach(folder: str, lock_fd: int) -> None:
    """The provider waits for this parent, so the keeper is nobody's child and its folder names it by then."""
    if pid := os.fork():
        Path(folder, "pid").symlink_to(str(pid))  # Unlike a file, a link can be made on a full disk.
        os._exit(0)
    os.set_inheritable(lock_fd, False)


def settle_in(config: Config) -> None:
    """In a container, which the provider can neither try beforehand nor tidy up afterwards."""
    import shutil

    if found := problem():
        sys.exit(found)
    ours = Path(config.folder)
    # Ids sort by time. A keeper that starts after it was given up must not remove its successor's journal.
    for earlier in (folder for folder in ours.parent.glob("*") if folder < ours):
        shutil.rmtree(earlier)


def main() -> None:
    config = Config(**json.loads(os.environ.pop("USEAGENT_KEEPER", "") or sys.stdin.read()))
    if config.lock_fd is not None:
        detach(config.folder, config.lock_fd)
    elif not config.replay:
        settle_in(config)
    walls = Bubblewrap(config)
    # Never for a replay: an empty journal would prove that a run had not started.
    if config.job == "serve":
        for path in (Path(config.folder, "journal"), *(Path(config.thread_folder, part) for part in PARTS)):
            path.mkdir(parents=True, exist_ok=True)
        walls.start([])  # Now, so that the sandbox comes up while the rest is imported.

    import uvloop

    if config.job == "save":
        from apps.sandboxes.keeper.checkpoint import save

        uvloop.run(save(config))
    else:
        from apps.sandboxes.keeper.keeper import Keeper

        uvloop.run(Keeper(config, walls).live())


main()
