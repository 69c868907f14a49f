"""The thread's branch on the remote. It only ever moves forward, by commits on top of whatever is there."""

from typing import NamedTuple

from apps.sandboxes.keeper.box import Box
from apps.sandboxes.keeper.git.access import NO_COMMIT, Access, Push
from apps.sandboxes.keeper.git.checkout import Repo
from apps.sandboxes.keeper.git.command import EMPTY_TREE, STATE, Git, GitError, listed
from apps.sandboxes.keeper.git.remotes import Remote
from apps.sandboxes.keeper.git.snapshots import GITLINK, STORE

_OPEN = """
    [ -d "$1" ] || git init --quiet --bare --template= "$1"
    echo "$2/objects" > "$1/objects/info/alternates"
    [ ! -f .git/shallow ] || [ -f "$1/shallow" ] || cp .git/shallow "$1"
    rm -f "$1/index" "$1/index.lock" "$1/shallow.lock" "$1/refs/start.lock"
"""
# The patch stays inside the sandbox, however large it is.
_APPLY = """
    git diff-tree -r --patch --binary --full-index --output="$GIT_DIR/patch" "$1" "$2"
    shift 2
    [ ! -s "$GIT_DIR/patch" ] || git apply --3way --whitespace=nowarn "$@" "$GIT_DIR/patch"
"""


class Heads(NamedTuple):
    #: The branch's commit, if it exists.
    ours: str | None
    #: The branch that a pull request would be merged into.
    base: str | None


class Branch:
    def __init__(self, box: Box, access: Access, repo: Repo, name: str) -> None:
        self._access, self._repo, self._ref = access, repo, f"refs/heads/{name}"
        self._plain = Git(box, repo.folder)
        # It shares the snapshots' objects, but converts line ends as the repository asks.
        self._folder = f"{STATE}/branch.git" if not repo.prefix else f"{STATE}/branches/{repo.prefix[:-1]}.git"
        self.git = self._plain.using(GIT_DIR=self._folder, GIT_WORK_TREE=repo.folder)

    async def fetch(self, start: str | None) -> Heads:
        await self._plain.shell(_OPEN, self._folder, STORE)
        if start:  # With a ref to the thread's first commit, a fetch asks only for what came after.
            await self.git("update-ref", "refs/start", start)
        started_from = "refs/heads/" + (self._repo.ref or "").removeprefix("refs/heads/").removeprefix("origin/")
        lines = await self.git("ls-remote", "--symref", self._repo.origin, "HEAD", self._ref, started_from)
        pairs = [line.partition("\t")[::2] for line in lines.splitlines()]
        offered = {name for _, name in pairs}
        default = next((value.removeprefix("ref: ") for value, _ in pairs if value.startswith("ref: ")), None)
        base = started_from if started_from in offered - {self._ref} else default
        if self._ref in offered:
            await self.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", self._repo.origin, self._ref)
        ours = await self.git.resolve("FETCH_HEAD") if self._ref in offered else None
        return Heads(ours, base and base.removeprefix("refs/heads/"))

    async def tree_of_workspace(self, start: str, before: str, after: str) -> str:
        """The tree `start`, with each file that differs between two snapshots as git would commit it."""
        within = [f"--relative={self._repo.prefix}"] if self._repo.prefix else []
        words = await self.git.paths("diff-tree", "-r", "-z", "--name-status", *within, before, after)
        changes = dict(zip(words[1::2], words[::2], strict=True))
        await self.git("read-tree", start)
        for entry in await self.git.paths("ls-files", "-z", "--stage"):
            submodule = entry.partition("\t")[2]
            if entry.startswith(GITLINK) and any(path.startswith(f"{submodule}/") for path in changes):
                changes = {path: change for path, change in changes.items() if not path.startswith(f"{submodule}/")}
                changes[submodule] = await self._change_of_submodule(submodule)
        gone = listed(path for path, change in changes.items() if change == "D")
        await self.git("update-index", "--force-remove", "-z", "--stdin", stdin=gone)
        there = listed(path for path, change in changes.items() if change != "D")
        await self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=there)
        return await self.git("write-tree")

    async def _change_of_submodule(self, path: str) -> str:
        if await self._plain.shell('[ -e "$1/.git" ] || echo gone', f"./{path}"):
            return "D"
        inner = self._plain.at(self._repo.folder + path)
        if await inner("status", "--porcelain") or not await inner("for-each-ref", "--contains=HEAD", "refs/remotes"):
            raise GitError(f"Files in the submodule {path} were changed, and only the repository itself is pushed.")
        return "M"

    async def merged(self, onto: str, before: str, after: str) -> str:
        """The tree of `onto`, with the change from `before` to `after`."""
        await self.git("read-tree", onto)
        try:
            await self.git.shell(_APPLY, before, after, "--cached")
        except GitError as error:
            cause = ", ".join(await self._unmerged()) or error
            raise GitError(f"Somebody else's commits on the branch conflict with this change: {cause}") from None
        return await self.git("write-tree")

    async def bring_into_workspace(self, workspace: str, before: str, after: str) -> tuple[str, list[str]]:
        """Make the change from `before` to `after` in the files. Returns their new tree, and those in conflict."""
        await self.git("read-tree", workspace)
        await self.git("update-index", "-q", "--refresh", fine=(0, 1))
        try:
            await self.git.shell(_APPLY, before, after)
        except GitError:
            if not await self._unmerged():
                raise
        conflicts = await self._unmerged()
        await self.git("update-index", "--add", "--remove", "-z", "--stdin", stdin=listed(conflicts))
        return await self.git("write-tree"), conflicts

    async def merged_from(self, base: str | None, parent: str | None) -> list[str]:
        """The commit of the base branch that the agent has merged or rebased on, unless `parent` has it already."""
        find = ("merge-base", "HEAD", f"refs/remotes/origin/{base}")
        if not (base and parent and (commit := await self._plain(*find, fine=(0, 1, 128)))):
            return []
        if await self._descends(parent, commit):
            return []
        await self.git(
            "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", self._repo.origin, f"refs/heads/{base}"
        )
        return [commit] if await self._descends("FETCH_HEAD", commit) else []

    async def _descends(self, commit: str, ancestor: str) -> bool:
        return await self.git("merge-base", commit, ancestor, fine=(0, 1, 128)) == ancestor

    async def still_in_conflict(self, paths: list[str]) -> str:
        return await self.git.shell("""[ $# = 0 ] || grep -ls '^<<<<<<< ' -- "$@" || true""", *paths)

    async def same(self, one: str | None, other: str | None) -> bool:
        return (
            len(set((await self.git("rev-parse", *(f"{t or EMPTY_TREE}^{{tree}}" for t in (one, other)))).split())) == 1
        )

    async def commit(self, tree: str, parents: list[str], message: str, author: dict[str, str]) -> str:
        git = self.git.using(
            GIT_AUTHOR_NAME=author["name"],
            GIT_AUTHOR_EMAIL=author["email"],
            GIT_COMMITTER_NAME="UseAgent",
            GIT_COMMITTER_EMAIL="useagent@useagent.invalid",
        )
        return await git("commit-tree", *(f"-p{parent}" for parent in parents), tree, stdin=message)

    async def push(self, old: str | None, new: str) -> None:
        self._access.push = Push(Remote.parse(self._repo.origin).identity, old or NO_COMMIT, new, self._ref)
        try:
            await self.git("push", "--quiet", "--no-recurse-submodules", self._repo.origin, f"{new}:{self._ref}")
        finally:
            self._access.push = None

    async def _unmerged(self) -> list[str]:
        return sorted({entry.partition("\t")[2] for entry in await self.git.paths("ls-files", "-z", "--unmerged")})
