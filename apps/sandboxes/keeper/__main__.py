"""Started by a provider, with its configuration as JSON on stdin."""

import json
import os
import sys

from apps.sandboxes.keeper.bubblewrap import Bubblewrap
from apps.sandboxes.keeper.config import Config


def main() -> None:
    config = Config(**json.load(sys.stdin))
    if config.lock_fd is not None:
        # The provider waits for this parent, so the keeper is nobody's child and the lock file names it by then.
        if pid := os.fork():
            os.pwrite(config.lock_fd, str(pid).encode(), 0)
            os._exit(0)
        os.set_inheritable(config.lock_fd, False)
    walls = Bubblewrap(config)
    if not config.replay:
        walls.start([])  # Now, so that the sandbox comes up while the rest is imported.

    import asyncio

    from apps.sandboxes.keeper.keeper import Keeper

    asyncio.run(Keeper(config, walls).live())


main()
