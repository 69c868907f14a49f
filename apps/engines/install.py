"""Installs an engine from its maker's npm package. We never bundle one: some licences forbid it.

`pins/NAME.json` is an npm lock file, so every dependency has a fixed version and a checksum. No script is run.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from apps.engines.catalog import NODE, Packaged
from useagent.config import SetupError

PINS = Path(__file__).with_name("pins")
NODE_VERSION = 22


def install(engine: Packaged, engines: Path) -> None:
    """The engine's folder appears whole or not at all."""
    if engine.installed(engines):
        return
    try:
        engines.mkdir(parents=True, exist_ok=True)
        with (engines / ".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=engines, prefix=".") as scratch:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if engine.needs_node and not (engines / NODE).exists():
                _provide_node(engine, Path(scratch)).rename(engines / "node")
            if not (engines / engine.folder).exists():
                _download(engine, Path(scratch), engines).rename(engines / engine.folder)
    except OSError as error:
        raise SetupError(f"{engine.name} could not be installed in {engines}: {error.strerror}.") from None


def node_version(node: Path | str) -> int:
    with suppress(OSError):
        said = subprocess.run([node, "--version"], capture_output=True, text=True, env={}).stdout
        if found := re.match(r"v(\d+)", said):
            return int(found[1])
    return 0


def _provide_node(engine: Packaged, scratch: Path) -> Path:
    """A Node.js of the engines' own, since a sandbox sees neither this user's home nor its version manager."""
    node = scratch / NODE
    if (found := shutil.which("node")) and node_version(found) >= NODE_VERSION:
        node.parent.mkdir(parents=True)
        shutil.copy(found, node)
    # A build that needs libraries from its own folder does not run as a copy.
    if node_version(node) < NODE_VERSION and shutil.which("micromamba"):
        shutil.rmtree(scratch / "node", ignore_errors=True)
        create = ["micromamba", "create", "--yes", "--prefix", str(scratch / "node")]
        _run([*create, "--override-channels", "--channel", "conda-forge", f"nodejs={NODE_VERSION}"], scratch)
    if node_version(node) < NODE_VERSION:
        fix = f"Put the build from nodejs.org first on PATH (with nvm: nvm install {NODE_VERSION}), and try again."
        raise SetupError(f"{engine.name} needs Node.js {NODE_VERSION} or newer. {fix}")
    return scratch / "node"


def _download(engine: Packaged, scratch: Path, engines: Path) -> Path:
    path = os.pathsep.join([os.environ.get("PATH", ""), str((engines / NODE).parent)])
    if not (npm := shutil.which("npm", path=path)):
        raise SetupError("Installing an engine needs npm, which comes with Node.js. Install that, and try again.")
    draft, pins = scratch / engine.folder, (PINS / f"{engine.name}.json").read_text()
    draft.mkdir()
    (draft / "package-lock.json").write_text(pins)
    (draft / "package.json").write_text(json.dumps(json.loads(pins)["packages"][""]))
    _run([npm, "ci", "--ignore-scripts", "--include=optional", "--no-audit", "--no-fund"], draft, PATH=path)
    # npm passes over an optional package that it could not fetch, and the programs themselves are such packages.
    if not (draft / "node_modules" / engine.program).exists():
        raise SetupError(f"npm did not fetch {engine.program}. Check its registry, and that this is glibc Linux.")
    return draft


def _run(command: list[str], folder: Path, **env: str) -> None:
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SetupError(f"{Path(command[0]).name} failed: {' '.join(done.stderr.split())[-500:]}")
