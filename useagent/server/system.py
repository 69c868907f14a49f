"""Finds the programs that the server needs, and installs missing ones. `make` runs it before anything else is
installed, so it has only the standard library."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

#: For each package manager: how it installs, and its name for each thing that we need.
MANAGERS = {
    "apt-get": ("install -y", {"bwrap": "bubblewrap", "postgres": "postgresql", "venv": "python3-venv"}),
    "dnf": ("install -y", {"bwrap": "bubblewrap", "postgres": "postgresql-server"}),
    "zypper": ("install -y", {"bwrap": "bubblewrap", "postgres": "postgresql-server"}),
    "pacman": ("-S --noconfirm --needed", {"bwrap": "bubblewrap", "postgres": "postgresql"}),
    "brew": ("install", {"postgres": "postgresql@17"}),
}
POSTGRES_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql@*/bin")


def postgres_folders() -> list[Path]:
    """Folders with PostgreSQL's server programs, the preferred one first."""
    if chosen := os.environ.get("USEAGENT_POSTGRES_BIN"):
        return [Path(chosen)]
    found = sorted((path for pattern in POSTGRES_FOLDERS for path in Path("/").glob(pattern)), reverse=True)
    if on_path := shutil.which("initdb"):
        found.append(Path(on_path).resolve().parent)
    return [folder for folder in found if (folder / "postgres").exists()]


def is_present(need: str) -> bool:
    if need == "venv":
        return importlib.util.find_spec("ensurepip") is not None
    return bool(postgres_folders() if need == "postgres" else shutil.which(need))


def install_missing(*needs: str) -> None:
    """If it cannot, whatever needs the program says so later, with the fix."""
    manager = next(filter(shutil.which, MANAGERS), None)
    verb, names = MANAGERS.get(manager or "", ("", {}))
    packages = [names[need] for need in needs if need in names and not is_present(need)]
    sudo = [] if os.geteuid() == 0 or manager == "brew" else ["sudo"]
    if not manager or not packages or (sudo and not shutil.which("sudo")):
        return
    command = [*sudo, manager, *verb.split(), *packages]
    print(f"Installing what is missing: {' '.join(command)}", file=sys.stderr, flush=True)
    if manager == "apt-get":
        subprocess.run([*sudo, manager, "update", "-qq"])
    subprocess.run(command, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("UseAgent needs Python 3.11 or later. Name one with: make PYTHON=python3.11")
    install_missing(*sys.argv[1:] or ("bwrap", "postgres"))
