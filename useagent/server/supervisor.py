"""Keeps PostgreSQL, Daphne and the django-q2 cluster running, from the release that is active.

Its children end when it dies, even by SIGKILL. Keepers are not its children, and go on.
"""

import select
import signal
import socket
import time
from collections.abc import Iterator
from typing import Any

from apps.releases.pointer import Pointer, Shelf
from useagent import config
from useagent.config import SetupError
from useagent.server.child import Child
from useagent.server.crew import Crew, say
from useagent.server.postgres import Postgres
from useagent.server.presence import Presence

BOOT_TRIES = 3
TICK_SECONDS = 0.25
REPORT_SECONDS = 2


class Supervisor:
    def __init__(self, crew: Crew, listener: socket.socket, postgres: Postgres | None, presence: Presence) -> None:
        self._listener, self._postgres, self._presence = listener, postgres, presence
        self._shelf = Shelf(config.home())
        self._crew = crew
        #: A release that is coming up beside the serving one, on the same socket.
        self._relief: Crew | None = None
        self._leaving: list[Child] = []
        self._announced = self._stopping = False

    def run(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        report_at = 0.0
        try:
            while not self._stopping:
                if self._postgres and self._postgres.process and self._postgres.process.poll() is not None:
                    say("PostgreSQL exited, and is being started again.")
                    try:
                        self._postgres.start()
                    except SetupError as error:  # As on a full disk. It is tried again, until there is room.
                        say(str(error))
                if not self._crew.tend():
                    return 1
                self._follow_the_pointer()
                if self._crew.booted and time.monotonic() > report_at:
                    self._announce()
                    self._presence.keep(self._health())
                    report_at = time.monotonic() + REPORT_SECONDS
                self._wait()
        finally:
            for child in (*self._crew.dismiss(), *(self._relief.dismiss() if self._relief else ()), *self._leaving):
                child.finish()
        say("Stopped. Runs in progress go on, and are picked up at the next start. To end them: useagent stop")
        return 0

    def _on_signal(self, number: int, frame: Any) -> None:
        self._stopping = True

    def _follow_the_pointer(self) -> None:
        """The old processes are asked to leave only when the new ones are serving."""
        pointer = self._shelf.settle()
        if self._relief and self._relief.release != pointer.active:
            self._leaving += self._relief.dismiss(relieved=True)
            self._relief = None
        if pointer.active != self._crew.release:
            relief = self._relief = self._relief or Crew(self._shelf, pointer.active, self._listener)
            if not relief.tend() or relief.webs[0].starts > BOOT_TRIES:
                say(f"Release {relief.release or 'as installed'} did not boot, so the one that is serving stays.")
                self._shelf.point(Pointer(self._crew.release))
            elif all(web.ready for web in relief.webs):
                self._leaving += self._crew.dismiss(relieved=True)
                self._crew, self._relief = relief, None
        for child in [child for child in self._leaving if not child.process or child.fault()]:
            child.finish(0)
            self._leaving.remove(child)
        if self._crew.booted:
            self._shelf.report_serving(self._crew.release)

    def _wait(self) -> None:
        children = [*self._crew.children, *(self._relief.children if self._relief else ()), *self._leaving]
        pulses = {child.pulse: child for child in children if child.pulse is not None}
        for pulse in select.select(list(pulses), [], [], TICK_SECONDS)[0]:
            pulses[pulse].listen()

    def _announce(self) -> None:
        if not self._announced:
            self._announced = True
            running = f", running release {self._crew.release}" if self._crew.release else ""
            print(f"UseAgent is ready at {config.public_url()}{running}", flush=True)

    def _health(self) -> Iterator[tuple[str, int, int, float]]:
        for child in self._crew.children:
            if child.process and child.heard_at:
                name = f"{config.machine()}:{config.port()} {child.name}"
                yield name, child.process.pid, child.starts - 1, time.monotonic() - child.heard_at
