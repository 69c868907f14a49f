"""Keepers as detached processes on this machine, with bubblewrap for their sandboxes."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from django.conf import settings

import apps
from apps.sandboxes.keeper import locks
from apps.sandboxes.keeper.bubblewrap import problem
from apps.sandboxes.keeper.config import Config
from apps.sandboxes.models import Sandbox
from apps.sandboxes.providers.base import Health

#: All that a keeper gets of the backend's environment.
PASSED_ON = {"PATH", "LD_LIBRARY_PATH", "USEAGENT_CRASH_POINTS", "SSL_CERT_FILE", "SSL_CERT_DIR"}
PASSED_ON |= {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}


def workspace_folder(workspace_id: UUID) -> Path:
    return settings.HOME / "workspaces" / str(workspace_id)


def keeper_folder(sandbox: Sandbox) -> Path:
    return settings.HOME / "keepers" / str(sandbox.id)


class LocalProvider:
    def __init__(self) -> None:
        self.machine = settings.MACHINE
        self._works = False

    def problem(self) -> str | None:
        found = None if self._works else problem()
        self._works = not found
        return found

    def start(self, sandbox: Sandbox, token: str, *, replay: bool = False) -> None:
        folder, thread_folder = keeper_folder(sandbox), workspace_folder(sandbox.workspace_id)
        made = [] if replay else [folder / "journal", *(thread_folder / n for n in ("workspace", "home", "notes"))]
        for path in (*made, settings.ENGINES_DIR):
            path.mkdir(parents=True, exist_ok=True)
        # Locked here and handed down, so that there is no moment at which a starting keeper looks dead.
        with (
            (folder / "lock").open("ab") as lock,
            (folder / "log").open("ab") as log,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.ftruncate(lock.fileno(), 0)
            config = Config(
                url=settings.LOCAL_URL,
                token=token,
                folder=str(folder),
                thread_folder=str(thread_folder),
                engines=str(settings.ENGINES_DIR),
                hidden=[str(settings.HOME)],
                idle_seconds=settings.IDLE_SECONDS,
                replay=replay,
                lock_fd=lock.fileno(),
            )
            environment = {name: value for name, value in os.environ.items() if name.upper() in PASSED_ON}
            subprocess.run(
                [sys.executable, "-P", "-m", "apps.sandboxes.keeper"],
                input=json.dumps(config._asdict()).encode(),
                stdout=log,
                stderr=log,
                cwd=folder,
                env={**environment, "PYTHONPATH": str(Path(apps.__file__).parent.parent)},
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def probe(self, sandbox: Sandbox) -> Health:
        if locks.is_alive(keeper_folder(sandbox)):
            return Health.ALIVE
        return Health.DEAD if (keeper_folder(sandbox) / "journal").is_dir() else Health.GONE

    def kill(self, sandbox: Sandbox) -> None:
        locks.kill(keeper_folder(sandbox))

    def last_words(self, sandbox: Sandbox) -> str:
        with suppress(FileNotFoundError):
            return (keeper_folder(sandbox) / "log").read_text(errors="replace").strip().rpartition("\n")[2][-500:]
        return ""

    def forget(self, sandbox: Sandbox) -> None:
        shutil.rmtree(keeper_folder(sandbox), ignore_errors=True)
