"""The web process: it boots, and then serves the supervisor's socket."""

import asyncio
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvloop

#: Twisted and DRF import these if they are installed, for TLS, HTTP/2 and a test client. That would slow every restart.
UNUSED = ("OpenSSL", "h2", "requests")


@contextmanager
def _without_unused() -> Iterator[None]:
    absent: dict[str, Any] = dict.fromkeys(UNUSED)
    sys.modules.update(absent)
    yield
    for name in absent:
        del sys.modules[name]


def main() -> None:
    gc.disable()  # Nothing that is imported here is ever garbage.
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())  # Daphne makes its loop as it is imported.

    from django.db import InterfaceError, OperationalError, connection

    from useagent.config import SetupError
    from useagent.server.crew import REFUSED

    try:
        with _without_unused():
            from apps.core.background import service
            from apps.core.wakeups import hub
            from useagent.asgi import application
            from useagent.boot import boot
            from useagent.server.daphne import Server

        gc.freeze()
        gc.enable()
        if not os.read(0, 1):  # The supervisor says when the database is up, and its lock is held.
            return
        boot()
    except SetupError as error:
        print(error, file=sys.stderr)
        sys.exit(REFUSED)
    except (OperationalError, InterfaceError) as error:
        sys.exit(f"The database went away during boot: {str(error).strip().splitlines()[0]}")
    connection.close()
    gc.collect()
    gc.set_threshold(20_000)
    # The writer needs the GIL back after each round trip, and would wait 5 ms for it whenever the loop is busy.
    sys.setswitchinterval(0.0003)
    Server(application, int(os.environ["USEAGENT_SOCKET_FD"]), [hub.serve, *service]).run()
    os._exit(0)  # Threads that hold long polls open would delay an ordinary exit.


if __name__ == "__main__":
    main()
