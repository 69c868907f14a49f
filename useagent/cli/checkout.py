"""Turns `--repo` into an entry of `repos`. A folder is packed with its uncommitted changes, and uploaded.

The archive never has the checkout's own `.git`, whose configuration, hooks and stashes may hold credentials. It has
a new one, with the recent history of `HEAD`. An unchanged checkout gives the same bytes again.
"""

import gzip
import os
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

HISTORY = 50
CREDENTIALS = frozenset({".git-credentials", ".netrc", "_netrc"})
LISTED = 50
_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"
_ADDRESS = re.compile(r"(?i:https?|ssh|git\+ssh)://|[\w.-]+@[^/:]+:|[\w-]+(\.[\w-]+)*\.[a-z]{2,}[/:][^/]+/.")


def repo_entry(
    value: str, upload: Callable[[Path], str], *, ref: str | None = None, say: Callable[[str], object]
) -> dict[str, str]:
    folder = Path(value).expanduser()
    if not folder.is_dir():
        if not _ADDRESS.match(value.strip()):
            raise click.ClickException(f"{value} is neither a folder nor a repository's HTTPS or SSH address.")
        url, _, named = value.partition("#")
        return _given(url=url, ref=ref or named)
    if ref:
        raise click.ClickException("A folder is sent as it stands. Check out the ref there, or give the address.")
    root = Path(_git(folder, "rev-parse", "--show-toplevel"))
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "checkout.tar.gz")
        untracked = pack(root, archive)
        say(f"Sending {root} ({archive.stat().st_size / 1e6:,.1f} MB).")
        if untracked:
            more = [f"... and {len(untracked) - LISTED:,} more"] if len(untracked) > LISTED else []
            say("\n  ".join(["It includes these untracked files:", *untracked[:LISTED], *more]))
        sent = upload(archive)
    return _given(upload=sent, url=_origin(root), ref=_git(root, "branch", "--show-current"))


def pack(root: Path, archive: Path) -> list[str]:
    """Returns the untracked files that went in."""
    try:
        with (
            archive.open("wb") as file,
            gzip.GzipFile("", "wb", 1, file, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w") as tar,
        ):
            return list(_add_repository(tar, root.resolve(), ""))
    except OSError as error:
        raise click.ClickException(f"The checkout cannot be packed: {error}") from None


def _add_repository(tar: tarfile.TarFile, root: Path, prefix: str) -> Iterator[str]:
    states = {entry[2:]: entry[0] for entry in _git(root, "ls-files", "-ztco", "--exclude-standard").split("\0")[:-1]}
    if any(state == "S" and not os.path.lexists(root / name) for name, state in states.items()):
        raise click.ClickException(f"{root} is a sparse checkout. Give the repository's address instead.")
    _add_history(tar, root, f"{prefix}.git")
    for name, state in sorted(states.items()):
        path, untracked = root / name, state == "?"
        if path.parent.resolve() != path.parent or (untracked and path.name in CREDENTIALS):
            continue  # Git does not look behind a link that has taken a folder's place, and neither do we.
        if path.is_symlink() or path.is_file():
            _add(tar, path, prefix + name)
            yield from [prefix + name] if untracked else []
        elif (path / ".git").exists():
            yield from [f"{prefix}{name} (a repository)"] if untracked else []
            yield from _add_repository(tar, path, f"{prefix}{name.rstrip('/')}/")
        elif path.is_dir():  # A submodule that is not checked out.
            _add(tar, path, prefix + name)


def _add_history(tar: tarfile.TarFile, root: Path, name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        options = ["--quiet", "--bare", "--no-tags", "--template=", f"--depth={HISTORY}"]
        options.append("--upload-pack=git -c pack.threads=1 upload-pack")  # More threads, and the bytes differ.
        _git(root, "-c", "protocol.file.allow=always", "clone", *options, root.as_uri(), scratch)
        (copy / "config").write_text(_CONFIG)
        for path in sorted(copy.rglob("*")):
            _add(tar, path, f"{name}/{path.relative_to(copy)}")


def _add(tar: tarfile.TarFile, path: Path, name: str) -> None:
    entry = tarfile.TarInfo(name)
    entry.mode = 0o755 if path.lstat().st_mode & 0o100 else 0o644
    if path.is_symlink():
        entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)  # noqa: PTH115 - `Path` would tidy it.
        tar.addfile(entry)
    elif path.is_dir():
        entry.type = tarfile.DIRTYPE
        tar.addfile(entry)
    else:
        entry.size = path.stat().st_size
        with path.open("rb") as file:
            tar.addfile(entry, file)


def _origin(root: Path) -> str:
    """Without any name and password, and empty unless the server could reach it."""
    remotes = _git(root, "remote").split()
    if not (name := "origin" if "origin" in remotes else remotes[0] if len(remotes) == 1 else ""):
        return ""
    url = re.sub(r"(?<=://)[^/]*@", "", _git(root, "config", "--default=", f"remote.{name}.url"))
    return url if _ADDRESS.match(url) else ""


def _given(**fields: str) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value}


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise click.ClickException("Sending a checkout needs git, which is not installed.") from None
    if done.returncode:
        raise click.ClickException(f"{folder}: {done.stderr.decode(errors='replace').strip().removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout).removesuffix("\n")
