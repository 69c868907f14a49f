"""Keepers as detached processes on this machine, with bubblewrap for their sandboxes."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from django.conf import settings

import apps
from apps.sandboxes.keeper import locks
from apps.sandboxes.keeper.bubblewrap import emptying, problem
from apps.sandboxes.models import Sandbox, Workspace
from apps.sandboxes.providers import base
from apps.sandboxes.providers.base import Health, ProviderError, Start

#: All that a keeper gets of the backend's environment.
PASSED_ON = {"PATH", "LD_LIBRARY_PATH", "USEAGENT_CRASH_POINTS", "SSL_CERT_FILE", "SSL_CERT_DIR", *base.PROXY_SETTINGS}


def workspace_folder(workspace_id: UUID) -> Path:
    return settings.HOME / "workspaces" / str(workspace_id)


def keeper_folder(sandbox: Sandbox) -> Path:
    return settings.HOME / "keepers" / str(sandbox.id)


def log_of(sandbox: Sandbox) -> str:
    with suppress(FileNotFoundError):
        return base.last_line((keeper_folder(sandbox) / "log").read_text(errors="replace"))
    return ""


class LocalProvider:
    def __init__(self) -> None:
        self.machine = base.this_machine()
        self._works = False

    def problem(self) -> str | None:
        found = None if self._works else problem()
        self._works = not found
        return found

    def start(self, start: Start) -> None:
        folder = keeper_folder(start.sandbox)
        settings.ENGINES_DIR.mkdir(parents=True, exist_ok=True)
        with locks.handed_down(folder) as lock, (folder / "log").open("ab") as log:
            told = start.told(
                folder=str(folder),
                thread_folder=str(workspace_folder(start.sandbox.workspace_id)),
                engines=str(settings.ENGINES_DIR),
                hidden=[str(settings.HOME)],
                lock_fd=lock,
            )
            subprocess.run(
                [sys.executable, "-P", "-m", "apps.sandboxes.keeper"],
                input=told.encode(),
                stdout=log,
                stderr=log,
                cwd=folder,
                env={**base.passed_on(PASSED_ON), "PYTHONPATH": str(Path(apps.__file__).parent.parent)},
                pass_fds=[lock],
                start_new_session=True,
            )

    def probe(self, sandbox: Sandbox) -> Health:
        if locks.is_alive(keeper_folder(sandbox)):
            return Health.ALIVE
        return Health.DEAD if (keeper_folder(sandbox) / "journal").is_dir() else Health.GONE

    def kill(self, sandbox: Sandbox) -> None:
        locks.kill(keeper_folder(sandbox))

    def kill_all(self) -> int:
        return locks.kill_keepers(settings.HOME)

    def last_words(self, sandbox: Sandbox) -> str:
        return log_of(sandbox)

    def forget(self, sandbox: Sandbox) -> None:
        shutil.rmtree(keeper_folder(sandbox), ignore_errors=True)

    def remove(self, workspace: Workspace) -> None:
        folder = workspace_folder(workspace.id)
        if folder.exists():
            done = subprocess.run(emptying(str(folder), ["."]), capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise ProviderError(base.last_line(done.stderr))
            with suppress(FileNotFoundError):
                folder.rmdir()
