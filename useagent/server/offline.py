"""The database, for commands that must work whether or not a server is running."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from useagent import config
from useagent.server.postgres import Postgres


@contextmanager
def database_up(*, create: bool) -> Iterator[None]:
    """Starts embedded PostgreSQL for the block, unless a server holds the home and so has started it."""
    home = config.home()
    with ExitStack() as held:
        if config.database_url() == config.embedded_url(home) and (create or (home / "postgres").exists()):
            with suppress(BlockingIOError):
                fcntl.flock(held.enter_context((home / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                postgres = Postgres(home)
                held.callback(postgres.stop)
                postgres.start()
        yield
