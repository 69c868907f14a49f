"""Puts one repository in the workspace: a clone through the relay, or a checkout that a person uploaded."""

import re
from typing import NamedTuple

from apps.engines import inside
from apps.sandboxes.keeper.git import lfs
from apps.sandboxes.keeper.git.command import EMPTY_TREE, Git, GitError
from apps.sandboxes.keeper.git.remotes import Remote
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.transfer import fetch_into
from apps.sandboxes.keeper.turn import Turn

#: A checkout is made here and moved when it is whole, so a failure or a crash leaves nothing half done.
STAGING = f"{inside.WORKSPACE}/.useagent-staging"
_MOVE = """
    mkdir -p "$1"
    for name in * .[!.]* ..?*; do
        if [ -e "$name" ] && { [ -e "$1/$name" ] || [ -L "$1/$name" ]; }; then
            echo "The workspace already has $name. Start a new thread." >&2; exit 1
        fi
    done
    find . -mindepth 1 -maxdepth 1 ! -name .git -exec mv -t "$1" -- {} +
    mv .git "$1"
"""


class Repo(NamedTuple):
    """As the backend describes it."""

    #: Within the workspace: empty, or a name and a slash.
    prefix: str
    url: str | None = None
    ref: str | None = None
    uploaded: bool = False
    #: The upload's blob, unless it has been deleted.
    sha256: str | None = None

    @property
    def folder(self) -> str:
        return f"{inside.WORKSPACE}/{self.prefix}"

    @property
    def origin(self) -> str:
        """It always ends in `.git`, so that the rule which sends it to the relay matches no longer name."""
        return f"{Remote.parse(self.url or '').identity}.git"


class Start(NamedTuple):
    """Where a repository stood when the thread began."""

    commit: str | None
    #: With what was not committed.
    tree: str


async def check_out(turn: Turn, repo: Repo) -> Start:
    git = Git(turn.keeper.box)
    if not await git.shell('rm -rf "$1"; [ ! -e "$2/.git" ] || echo there', STAGING, repo.folder):
        try:
            await git.shell('mkdir "$1"', STAGING)
            await (_unpack(turn, git.at(STAGING), repo) if repo.uploaded else _clone(git.at(STAGING), repo))
            await git.at(STAGING).shell(_MOVE, repo.folder)
        finally:
            if not turn.stopping:
                await git.shell('rm -rf "$1"', STAGING)
        if not repo.uploaded:
            git = git.at(repo.folder)
            return Start(await git.resolve("HEAD"), await git.resolve("HEAD^{tree}") or EMPTY_TREE)
    return await _as_it_stands(git.at(repo.folder))


async def _clone(git: Git, repo: Repo) -> None:
    ref = repo.ref
    full = await _full_name(git, repo.origin, ref) if ref else None
    if full and full.startswith(("refs/heads/", "refs/tags/")):
        await git("clone", "--quiet", "--branch", full.split("/", 2)[2], repo.origin, ".")
    elif ref:
        await git("clone", "--quiet", "--no-checkout", repo.origin, ".")
        if full or not (commit := await git.resolve(f"{ref}^{{commit}}")):
            await git("fetch", "--quiet", "origin", full or ref)
            commit = "FETCH_HEAD"
        await git("checkout", "--quiet", "--detach", commit)
    else:
        await git("clone", "--quiet", repo.origin, ".")
    if await git("ls-files", ".gitmodules"):
        await git("submodule", "--quiet", "update", "--init", "--recursive", "--jobs", "4")


async def _full_name(git: Git, origin: str, ref: str) -> str | None:
    """None for a commit. It asks before the clone, so that a typo is known at once however large the repository."""
    names = [f"refs/heads/{ref}", f"refs/tags/{ref}", ref, f"refs/{ref}", f"refs/heads/{ref.removeprefix('origin/')}"]
    offered = (await git("ls-remote", origin, *names)).split()
    if found := next((name for name in names if name in offered[1::2]), None):
        return found
    if re.fullmatch("[0-9a-fA-F]{4,40}", ref):
        return None
    raise GitError(f"fatal: couldn't find remote ref {ref}")


async def _unpack(turn: Turn, git: Git, repo: Repo) -> None:
    if not repo.sha256:
        raise GitError("The uploaded checkout has been deleted.")
    try:
        await fetch_into(turn, repo.sha256, ["tar", "-xzmf", "-", "--no-same-owner", "-C", STAGING], env=git.env)
    except Refusal as refusal:
        raise GitError(f"The upload is not a checkout packed by `useagent run --repo`: {refusal}") from None
    found = (await git.shell("find . -name .git -prune -printf '%h\\0'")).split("\0")[:-1]
    if "." not in found:
        raise GitError("The upload is not a checkout packed by `useagent run --repo`: it has no .git.")
    for folder in found:
        await git("-C", folder, "reset", "--quiet")
    await git("submodule", "--quiet", "init", fine=(0, 128))
    if repo.url:
        await git("config", "remote.origin.url", repo.origin)
        await git("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")


async def _as_it_stands(git: Git) -> Start:
    index = await git.shell('index=$(mktemp -u); [ ! -f .git/index ] || cp -p .git/index "$index"; echo "$index"')
    aside = git.using(GIT_INDEX_FILE=index)
    await lfs.keep_pointers(aside)
    await aside("add", "--all", "--ignore-errors", fine=(0, 1))
    return Start(await git.resolve("HEAD"), await aside("write-tree"))
