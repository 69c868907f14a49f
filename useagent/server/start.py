"""`useagent serve`: takes the listening socket and the home, starts the database, and hands over to the supervisor."""

import errno
import fcntl
import resource
import socket
from contextlib import ExitStack

from apps.releases.pointer import Shelf
from useagent import config
from useagent.config import SetupError
from useagent.server import system
from useagent.server.crew import Crew


def listen() -> socket.socket:
    address = config.host(), config.port()
    try:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        return socket.create_server(address, family=family, backlog=config.BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {address[1]} is in use. Stop what is using it, or set USEAGENT_PORT.") from None
        raise SetupError(f"Cannot listen ({error.strerror}). Check USEAGENT_HOST and USEAGENT_PORT.") from None


def serve() -> int:
    home = config.home()
    embedded = config.database_url() == config.embedded_url(home)
    system.install_missing("bwrap", *["postgres"] * embedded)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2**16), most_files))
    with ExitStack() as held:
        listener = held.enter_context(listen())
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = held.enter_context((home / "lock").open("a"))
        except OSError as error:
            raise SetupError(f"Cannot use {home} ({error.strerror}). Set USEAGENT_HOME to another folder.") from None
        if embedded:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(f"Another server is using {home}. Stop it, or set USEAGENT_HOME.") from None
        shelf = Shelf(home)
        crew = Crew(shelf, shelf.settle().active, listener)
        # Its imports are most of a restart, so they go on beside ours and beside PostgreSQL's start.
        crew.webs[0].start(held=True)

        from useagent.server.postgres import Postgres
        from useagent.server.presence import Presence
        from useagent.server.supervisor import Supervisor

        postgres = Postgres(home) if embedded else None
        if postgres:
            held.callback(postgres.stop)
            postgres.start()
        presence = Presence(config.database_url())
        presence.claim()
        crew.webs[0].release()
        return Supervisor(crew, listener, postgres, presence).run()
