"""The processes that run one release: its web processes and its cluster."""

import os
import signal
import socket
import sys
import time

from apps.releases.pointer import INSTALLED, Shelf
from useagent import config
from useagent.server.child import Child
from useagent.server.processes import own_code, python

#: A child that exits with this has said what the operator must put right.
REFUSED = 78


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def release_python(shelf: Shelf, release: str, module: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run a module of a release."""
    if release == INSTALLED:
        return python(module), own_code()
    return [str(shelf.python(release)), *python(module)[1:]], {**os.environ, "PYTHONPATH": str(shelf.tree(release))}


class Crew:
    def __init__(self, shelf: Shelf, release: str, listener: socket.socket) -> None:
        self.release = release
        self.booted = False

        def child(name: str, module: str, *descriptors: int, **extra: str) -> Child:
            command, env = release_python(shelf, release, f"useagent.server.{module}")
            return Child(name, command, {**env, "DJANGO_SETTINGS_MODULE": "useagent.settings", **extra}, descriptors)

        serving = {"USEAGENT_PROCESS": "web", "USEAGENT_SOCKET_FD": str(listener.fileno())}
        names = ["web", *(f"web-{number}" for number in range(2, config.web_processes() + 1))]
        self.webs = [child(name, "web", listener.fileno(), **serving) for name in names]
        self.children = [*self.webs, child("cluster", "cluster")]

    def tend(self) -> bool:
        """Start what is missing. False if there is no use in going on."""
        self.booted |= self.webs[0].ready
        for child in self.children:
            if fault := child.fault():
                if child.process and child.process.returncode == REFUSED:
                    return False
                say(f"The {child.name} process {fault}, and is being started again.")
                child.finish(0)
            # The first web process boots the database, so the others wait for it.
            if not child.process and time.monotonic() >= child.start_at and (self.booted or child is self.webs[0]):
                child.start()
        return True

    def dismiss(self, *, relieved: bool = False) -> list[Child]:
        """Ask them all to stop. The caller finishes them."""
        for child in self.children:
            child.ask_to_stop(signal.SIGHUP if relieved else signal.SIGTERM)
        return self.children
