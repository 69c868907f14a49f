"""A real `useagent serve` in a home of its own, for the demo, the journeys and the tests."""

import json
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil

from apps.sandboxes.keeper import locks
from useagent import config
from useagent.server.processes import die_with_parent, own_code, python

T = TypeVar("T")
NOT_INHERITED = ("USEAGENT_", "DATABASE_URL", "DJANGO_", "REQUIRE_SINGLE_BACKEND")
INHERITED = ("USEAGENT_ENGINES_DIR", "USEAGENT_POSTGRES_BIN")
#: Below those that the kernel hands out by itself.
PORTS = range(20_000, 30_000)
_claims = ExitStack()


def until(look: Callable[[], T | None], seconds: float = 60, what: str = "") -> T:
    """Call `look` until it returns something true."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:g} s for {what or 'a condition'}.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return found


def free_port() -> int:
    """It stays free until it is used, and between restarts: this process keeps its UDP twin, as a claim on it."""
    for _ in PORTS:
        address = "127.0.0.1", secrets.choice(PORTS)
        with suppress(OSError), ExitStack() as trial:
            trial.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(address)
            socket.create_server(address).close()
            _claims.push(trial.pop_all())
            return address[1]
    raise OSError(f"No port from {PORTS.start} to {PORTS.stop} can be had on 127.0.0.1.")


def is_alive(process: psutil.Process) -> bool:
    """A zombie keeps its files and sockets until its last thread has gone."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    return False


class Stack:
    def __init__(self, home: Path, **settings: Any) -> None:
        self.home, self.port = home, int(settings.get("USEAGENT_PORT") or free_port())
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = home / f"serve-{self.port}.log"
        self.crash_points = home / "crash-points"
        self.crash_points.mkdir(parents=True, exist_ok=True)
        ours = {"USEAGENT_HOME": home, "USEAGENT_PORT": self.port, "USEAGENT_CRASH_POINTS": self.crash_points}
        self.env = {k: v for k, v in own_code().items() if k in INHERITED or not k.startswith(NOT_INHERITED)}
        self.env |= {name: str(value) for name, value in {**ours, **settings}.items()}
        self.command = python("useagent")
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        return bool(self.process and self.process.poll() is None)

    @property
    def api_key(self) -> str:
        return json.loads((self.home / "credentials.json").read_text())["api_key"]

    @property
    def database_url(self) -> str:
        return self.env.get("DATABASE_URL") or config.embedded_url(self.home)

    def start(self) -> Self:
        return self.spawn().wait_ready()

    def spawn(self) -> Self:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve"],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
        return self

    def wait_ready(self) -> Self:
        def ready() -> bool:
            if not self.running:
                raise RuntimeError(f"The server exited: {self.log.read_text()[-3000:]}")
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/readyz", trust_env=False, verify=False).status_code == 200
            return False

        until(ready, 120, "the server to be ready")
        return self

    def kill(self) -> None:
        """SIGKILL the supervisor and its children. Keepers go on."""
        if self.process and self.running:
            doomed = [*self.children("web"), *self.children("cluster")]
            self.process.kill()
            self.process.wait()
            until(lambda: not any(map(is_alive, doomed)), 30, "the supervisor's children to die")

    def restart(self) -> Self:
        self.kill()
        return self.start()

    def stop(self) -> None:
        """As Ctrl-C does."""
        if self.process and self.running:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(60)

    def close(self) -> None:
        """When it returns, no sandbox writes in the home any more."""
        self.stop()
        doomed = []
        for pid in self.keepers().values():
            with suppress(psutil.NoSuchProcess):
                doomed += [keeper := psutil.Process(pid), *keeper.children(recursive=True)]
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        until(lambda: not any(map(is_alive, doomed)), 60, "the sandboxes to die")

    def children(self, name: str) -> list[psutil.Process]:
        """The supervisor's own `web`, `cluster` or `postgres` processes."""
        found = []
        for child in psutil.Process(self.process.pid).children() if self.process and self.running else []:
            with suppress(psutil.Error):
                if {f"useagent.server.{name}", name} & {Path(part).name for part in child.cmdline()}:
                    found.append(child)
        return found

    def keepers(self) -> dict[str, int]:
        """Live keepers' pids, by sandbox id."""
        return {folder.name: pid for folder in self.home.glob("keepers/*") if (pid := locks.pid_of(folder))}

    def arm(self, crash_point: str) -> Path:
        """The file goes when a process has died at that point."""
        (self.crash_points / crash_point).touch()
        return self.crash_points / crash_point

    def cli(self, *arguments: str, stdin: str = "", **env: str) -> subprocess.CompletedProcess[str]:
        command = [*self.command, *arguments]
        return subprocess.run(command, env=self.env | env, input=stdin, capture_output=True, text=True, timeout=900)
