"""Each keeper in a Docker or Podman container, which limits it and the sandbox that it makes inside.

The workspace and the journal are on a named volume, so the runtime may be in a virtual machine.
"""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings

from apps.sandboxes.keeper import locks
from apps.sandboxes.models import Sandbox, Workspace
from apps.sandboxes.providers import base
from apps.sandboxes.providers.base import Health, ProviderError, Start
from apps.sandboxes.providers.local import keeper_folder, log_of

COMMAND_SECONDS = 30
#: Runs a command in the background, and holds the lock on stdin until it ends. A pull can take minutes.
WHILE_LOCKED = 'exec 3<&0; { "$@" 3<&-; :; } &'
#: bubblewrap makes namespaces and mounts a /proc of its own, which the default profiles forbid.
SECURITY = ("no-new-privileges", "apparmor=unconfined", "systempaths=unconfined", "label=disable")
SECCOMP = Path(__file__).with_name("seccomp.json")
OVER = ("created", "exited", "stopped", "dead", "removing")


def runtime(*arguments: str) -> str:
    command = [*settings.CONTAINER_RUNTIME, *arguments]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=COMMAND_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ProviderError(str(error)) from None
    if done.returncode:
        raise ProviderError(base.last_line(done.stderr))
    # A container's own stderr comes out on ours.
    return done.stdout + done.stderr if arguments[0] == "logs" else done.stdout


def run_options(start: Start, machine: str) -> list[str]:
    sandbox, memory = start.sandbox, settings.SANDBOX_MEMORY
    return [
        *(f"--name={base.keeper_name(sandbox)}", f"--label=useagent.sandbox={sandbox.id}"),
        f"--label=useagent.machine={machine}",
        *(f"--memory={memory}", f"--memory-swap={memory}", f"--cpus={settings.SANDBOX_CPUS:g}"),
        f"--pids-limit={settings.SANDBOX_PROCESSES}",
        *(f"--user={base.USER}:{base.USER}", "--cap-drop=ALL", *(f"--security-opt={each}" for each in SECURITY)),
        f"--security-opt=seccomp={os.environ.get('USEAGENT_CONTAINER_SECCOMP', '').strip() or SECCOMP}",
        # For the keeper. The sandbox gets an empty network of its own.
        f"--network={settings.CONTAINER_NETWORK}",
        f"--volume={base.volume_name(sandbox.workspace_id)}:{base.THREAD_FOLDER}",
        f"--volume={settings.SANDBOX_ENGINES or settings.ENGINES_DIR}:{base.ENGINES_FOLDER}:ro",
        # By name only, which keeps the token out of the process list.
        *(f"--env={name}" for name in start.container_environment()),
        *(f"--entrypoint={base.KEEPER_COMMAND}", "--no-healthcheck", "--", sandbox.image or settings.SANDBOX_IMAGE),
    ]


class ContainerProvider:
    def __init__(self) -> None:
        self.machine = f"{base.this_machine()}/container"
        fix = "Start Docker, or name another runtime in USEAGENT_CONTAINER_RUNTIME."
        self._trial = base.Trial(lambda: self._find("machine", self.machine), "The container runtime", fix)

    def problem(self) -> str | None:
        return self._trial.problem()

    def start(self, start: Start) -> None:
        folder = keeper_folder(start.sandbox)
        settings.ENGINES_DIR.mkdir(parents=True, exist_ok=True)
        command = [*settings.CONTAINER_RUNTIME, "run", "--detach", *run_options(start, self.machine)]
        with locks.handed_down(folder) as lock, (folder / "log").open("ab") as log:
            subprocess.run(
                ["sh", "-c", WHILE_LOCKED, "sh", *command],
                stdin=lock,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | start.container_environment(),
                start_new_session=True,
            )

    def probe(self, sandbox: Sandbox) -> Health:
        if locks.is_alive(keeper_folder(sandbox)):
            return Health.ALIVE
        try:
            if any(each["State"]["Status"] not in OVER for each in self._containers(sandbox)):
                return Health.ALIVE
            return Health.DEAD if self._volume(sandbox.workspace_id) else Health.GONE
        except ProviderError:
            return Health.UNKNOWN

    def kill(self, sandbox: Sandbox) -> None:
        with suppress(ProviderError):  # The next probe says whether it worked.
            runtime("kill", base.keeper_name(sandbox))

    def kill_all(self) -> int:
        if running := runtime("ps", "--quiet", f"--filter=label=useagent.machine={self.machine}").split():
            runtime("kill", *running)
        return len(running)

    def last_words(self, sandbox: Sandbox) -> str:
        with suppress(ProviderError):
            for first in sorted(self._containers(sandbox), key=lambda each: each["Name"])[:1]:
                if first["State"].get("OOMKilled"):
                    return f"It passed its memory limit, USEAGENT_SANDBOX_MEMORY ({settings.SANDBOX_MEMORY:,} bytes)."
                if first["State"]["Status"] != "created":
                    return base.last_line(runtime("logs", "--tail=5", first["Id"]))
        return log_of(sandbox)

    def forget(self, sandbox: Sandbox) -> None:
        if locks.is_alive(keeper_folder(sandbox)):
            raise ProviderError("Its container is still being made.")
        if found := self._find("sandbox", sandbox.id):
            with suppress(ProviderError):  # Podman's `rm --force` would wait ten seconds for one that runs.
                runtime("kill", *found)
            runtime("rm", "--force", "--volumes", *found)
        shutil.rmtree(keeper_folder(sandbox), ignore_errors=True)

    def remove(self, workspace: Workspace) -> None:
        if found := self._volume(workspace.id):
            runtime("volume", "rm", *found)

    def _find(self, label: str, value: object) -> list[str]:
        """Asked as a list, so that "none" cannot be mistaken for a runtime that is down."""
        return runtime("ps", "--all", "--quiet", f"--filter=label=useagent.{label}={value}").split()

    def _containers(self, sandbox: Sandbox) -> list[dict[str, Any]]:
        found = self._find("sandbox", sandbox.id)
        return json.loads(runtime("container", "inspect", *found)) if found else []

    def _volume(self, workspace_id: object) -> list[str]:
        return runtime("volume", "ls", "--quiet", f"--filter=name={base.volume_name(workspace_id)}").split()
