"""The supervisor's own connection: it holds the lifetime lock, and reports the health of each process."""

import time
from collections.abc import Iterable
from contextlib import suppress

import psycopg

from useagent import config
from useagent.config import SetupError

LOCK = "hashtext('useagent backend'), 0"
PATIENCE_SECONDS = 2  # The lock of a backend that was just killed takes a moment to go.
REPORT = """
    INSERT INTO core_process (name, pid, restarts, seen_at) VALUES (%s, %s, %s, now() - %s * interval '1 second')
    ON CONFLICT (name) DO UPDATE SET pid = excluded.pid, restarts = excluded.restarts, seen_at = excluded.seen_at
"""


class Presence:
    def __init__(self, url: str) -> None:
        self._url, self._alone = url, config.flag("REQUIRE_SINGLE_BACKEND")
        self._connection: psycopg.Connection | None = None

    def claim(self) -> None:
        try:
            self._take()
        except psycopg.Error as error:
            cause = str(error).strip().partition("\n")[0]
            raise SetupError(f"The database cannot be reached ({cause}). Start it, or correct DATABASE_URL.") from None

    def keep(self, health: Iterable[tuple[str, int, int, float]]) -> None:
        """Take the lock again if it was lost. Each process has a name, a pid, restarts and seconds of silence."""
        with suppress(psycopg.Error):
            connection = self._connection if self._connection and not self._connection.closed else self._take()
            for process in health:
                connection.execute(REPORT, process)

    def _take(self) -> psycopg.Connection:
        connection = psycopg.connect(self._url, autocommit=True, connect_timeout=5, tcp_user_timeout=10_000)
        statement = f"SELECT pg_try_advisory_lock{'' if self._alone else '_shared'}({LOCK})"
        deadline = time.monotonic() + PATIENCE_SECONDS
        while connection.execute(statement).fetchall() != [(True,)]:
            if time.monotonic() > deadline:
                raise SetupError(
                    "Another backend is using this database, and REQUIRE_SINGLE_BACKEND allows only one. "
                    "Stop the other first."
                )
            time.sleep(0.05)
        self._connection = connection
        return connection
