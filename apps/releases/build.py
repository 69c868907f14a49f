"""Turns a commit into a read-only folder with an environment of its own, and proves that it is still that commit."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil

from apps.core.crash import crash_point
from apps.releases.pointer import Shelf

KEPT = 3


class Refused(Exception):
    """The lane stops here, for the reason given."""


class Commit(NamedTuple):
    source: str
    commit: str
    tree: str
    subject: str


def _run(*command: str | Path, cwd: Path | None = None, **env: str) -> str:
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Refused(f"{Path(command[0]).name} failed: {done.stderr.strip()[-1500:]}")
    return done.stdout.rstrip()


def choose(folder: Path, ref: str) -> Commit:
    source = Path(_run("git", "-C", folder.expanduser(), "rev-parse", "--show-toplevel"))
    if dirty := _run("git", "status", "--porcelain", "--untracked-files=all", cwd=source):
        raise Refused(f"Only what is committed can ship. Commit or remove these first:\n{dirty}")
    try:
        commit = _run("git", "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", cwd=source)
    except Refused:
        raise Refused(f"There is no commit named {ref!r} in {source}.") from None
    tree, _, subject = _run("git", "show", "--no-patch", "--format=%T %s", commit, cwd=source).partition(" ")
    return Commit(str(source), commit, tree, subject)


def build(shelf: Shelf, release: str, chosen: Commit) -> None:
    tree, python = shelf.tree(release), shelf.python(release)
    tree.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        git = ("git", "-C", chosen.source, "-c", "core.autocrlf=false", f"--work-tree={tree}")
        _run(*git, "read-tree", "--no-sparse-checkout", "--reset", "-u", chosen.tree, GIT_INDEX_FILE=f"{scratch}/index")
    crash_point("release.after_export")
    verify(shelf, release, chosen.tree)
    uv = (sys.executable, "-m", "uv", "--quiet")
    _run(*uv, "venv", "--python", os.path.realpath(sys.executable), python.parents[1])
    # Copied, because a link into uv's cache would share its files with every other environment.
    pins = ("--link-mode=copy", "--compile-bytecode", "--requirement", tree / "requirements" / "base.txt")
    _run(*uv, "pip", "install", "--python", python, *pins)
    _run(python, "-m", "compileall", "-q", "--invalidation-mode=checked-hash", tree / "apps", tree / "useagent")
    _run("chmod", "-R", "a-w", tree.parent)


def verify(shelf: Shelf, release: str, expected: str) -> None:
    if not shelf.tree(release).is_dir():
        raise Refused(f"The release's folder, {shelf.tree(release)}, is gone.")
    with tempfile.TemporaryDirectory() as scratch:
        hashing = "sha1" if len(expected) == 40 else "sha256"
        _run("git", "init", "--quiet", "--bare", f"--object-format={hashing}", scratch)
        git = ("git", "-C", shelf.tree(release), "-c", "core.autocrlf=false", f"--git-dir={scratch}", "--work-tree=.")
        _run(*git, "add", "--all", "--force", ".", ":(exclude,glob)**/__pycache__/*.pyc")
        if (found := _run(*git, "write-tree")) != expected:
            raise Refused(f"The release's files have been changed: their tree hash is {found}, not {expected}.")


def prune(shelf: Shelf) -> None:
    """Keep the newest few, the two that the pointer names, and any that a process such as a keeper still runs from."""
    pointer = shelf.pointer()
    running = " ".join(" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    for folder in sorted(path for path in shelf.folder.glob("[!.]*") if path.is_dir())[:-KEPT]:
        if folder.name not in (pointer.active, pointer.previous) and f"{folder}/" not in running:
            remove(folder)


def remove(folder: Path) -> None:
    """What cannot be removed now, as when a dying process still writes there, is tried again next time."""
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)
