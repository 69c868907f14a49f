"""`useagent serve`: holds the listening socket, and keeps PostgreSQL, Daphne and the django-q2 cluster running.

Its children end when it dies, even by SIGKILL. Keepers are not its children, and go on.
"""

import errno
import fcntl
import resource
import select
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from useagent import config
from useagent.config import SetupError
from useagent.server import system
from useagent.server.child import Child
from useagent.server.postgres import Postgres
from useagent.server.presence import Presence
from useagent.server.processes import own_code, python

#: A child that exits with this has said what the operator must put right.
REFUSED = 78
TICK_SECONDS = 0.25
REPORT_SECONDS = 2


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def listen() -> socket.socket:
    address = config.host(), config.port()
    try:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        return socket.create_server(address, family=family, backlog=4096)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {address[1]} is in use. Stop what is using it, or set USEAGENT_PORT.") from None
        raise SetupError(f"Cannot listen ({error.strerror}). Check USEAGENT_HOST and USEAGENT_PORT.") from None


class Supervisor:
    def __init__(self, listener: socket.socket, postgres: Postgres | None, presence: Presence) -> None:
        self._postgres, self._presence = postgres, presence
        env = {**own_code(), "DJANGO_SETTINGS_MODULE": "useagent.settings"}
        web_env = {**env, "USEAGENT_PROCESS": "web", "USEAGENT_SOCKET_FD": str(listener.fileno())}
        names = ["web", *(f"web-{number}" for number in range(2, config.web_processes() + 1))]
        webs = [Child(name, python("useagent.server.web"), web_env, [listener.fileno()]) for name in names]
        self._web = webs[0]
        self._children = [*webs, Child("cluster", python("useagent.server.cluster"), env)]
        self._booted = self._stopping = False

    def run(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        report_at = 0.0
        try:
            while not self._stopping:
                if self._postgres and self._postgres.process and self._postgres.process.poll() is not None:
                    say("PostgreSQL exited, and is being started again.")
                    self._postgres.start()
                if not all(map(self._tend, self._children)):
                    return 1
                self._wait()
                if self._booted and time.monotonic() > report_at:
                    self._presence.keep(self._health())
                    report_at = time.monotonic() + REPORT_SECONDS
        finally:
            for child in self._children:
                child.ask_to_stop()
            for child in self._children:
                child.finish()
        say("Stopped. Runs in progress go on, and are picked up at the next start. To end them: useagent stop")
        return 0

    def _on_signal(self, number: int, frame: Any) -> None:
        self._stopping = True

    def _tend(self, child: Child) -> bool:
        """False if there is no use in going on."""
        if fault := child.fault():
            if child.process and child.process.returncode == REFUSED:
                return False
            say(f"The {child.name} process {fault}, and is being started again.")
            child.finish(0)
        # The first web process boots the database, so the others wait for it.
        if not child.process and time.monotonic() >= child.start_at and (self._booted or child is self._web):
            child.start()
        return True

    def _wait(self) -> None:
        pulses = {child.pulse: child for child in self._children if child.pulse is not None}
        for pulse in select.select(list(pulses), [], [], TICK_SECONDS)[0]:
            pulses[pulse].listen()
        if self._web.ready and not self._booted:
            self._booted = True
            print(f"UseAgent is ready at {config.public_url()}", flush=True)

    def _health(self) -> Iterator[tuple[str, int, int, float]]:
        for child in self._children:
            if child.process and child.heard_at:
                name = f"{config.machine()}:{config.port()} {child.name}"
                yield name, child.process.pid, child.starts - 1, time.monotonic() - child.heard_at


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
        postgres = Postgres(home) if embedded else None
        if postgres:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(f"Another server is using {home}. Stop it, or set USEAGENT_HOME.") from None
            held.callback(postgres.stop)
            postgres.start()
        presence = Presence(config.database_url())
        presence.claim()
        return Supervisor(listener, postgres, presence).run()
