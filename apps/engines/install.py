"""Installs an engine from its maker's npm package. We never bundle one: some licences forbid it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from apps.engines.catalog import Packaged


class InstallError(Exception):
    pass


def install(engine: Packaged, engines: Path) -> None:
    """The engine's folder appears whole or not at all."""
    if engine.installed(engines):
        return
    if not shutil.which("npm"):
        raise InstallError("Installing an engine needs npm. Install Node.js, then try again.")
    engines.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=engines, prefix=".installing-") as scratch:
        draft = Path(scratch, engine.folder)
        command = ["npm", "install", "--prefix", str(draft), "--ignore-scripts", "--no-audit", "--no-fund"]
        done = subprocess.run([*command, f"{engine.package}@{engine.version}"], capture_output=True, text=True)
        if done.returncode:
            raise InstallError(f"npm could not install {engine.package}: {done.stderr.strip()[-500:]}")
        if not engine.installed(engines):
            draft.rename(engines / engine.folder)
