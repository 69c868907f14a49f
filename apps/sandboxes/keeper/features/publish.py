"""Pushes the thread's work to its branch in each repository, and has the backend open or update the pull requests."""

from typing import Any, cast

from apps.core.crash import crash_point
from apps.core.text import clip
from apps.sandboxes.keeper import leaks
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.features.changes import Changes
from apps.sandboxes.keeper.features.repos import Repos
from apps.sandboxes.keeper.git import lfs
from apps.sandboxes.keeper.git.branch import Branch, Heads
from apps.sandboxes.keeper.git.command import EMPTY_TREE, GitError, some_of, step
from apps.sandboxes.keeper.turn import Turn

PUSH_TRIES = 3
QUOTED_CHARACTERS = 4000


class Publish(Feature):
    ORDER = 95

    def configure(self, turn: Turn, config: Any) -> None:
        self._config = config
        self._repos = cast(Repos, self.keeper.feature("repos"))
        self._changes = cast(Changes, self.keeper.feature("changes"))

    async def prepare(self, turn: Turn) -> None:
        self._outlets = [Outlet(turn, self._config, number) for number in range(len(self._repos.repos))]
        for outlet in self._outlets:
            await outlet.catch_up()

    async def conclude(self, turn: Turn) -> None:
        changed, answer = await self._changed_folders(), turn.recorder.answer
        for outlet in self._outlets:
            if outlet.pushed_before or changed is None or outlet.repo.prefix in changed:
                await outlet.publish(answer)
        if strays := (changed or set()) - {repo.prefix for repo in self._repos.repos}:
            names = some_of(sorted(name.rstrip("/") for name in strays))
            turn.warn("not_published", f"These are in no repository, so only the diff has them: {names}")

    async def _changed_folders(self) -> set[str] | None:
        """As prefixes, since the thread began. None if the workspace could not be read."""
        base, end = self._changes.base, self._changes.end
        if not end:
            return None
        if len(self._outlets) == 1:
            return set() if end == base else {""}
        names = await self._changes.snapshots.git.paths("diff-tree", "-z", "--name-only", base, end)
        return {f"{name}/" for name in names}


class Outlet:
    """One repository's branch, for one turn.

    Its note holds `agreed`: a tree that both the workspace and the branch descend from. What the workspace has
    changed since is pushed after a turn, and what the branch has changed since is brought in before one.
    """

    def __init__(self, turn: Turn, config: dict[str, Any], number: int) -> None:
        repos = cast(Repos, turn.keeper.feature("repos"))
        self._turn, self._config, self._number, self._author = turn, config, number, repos.author
        self.repo, self._start = repos.repos[number], repos.starts[number]
        self._changes = cast(Changes, turn.keeper.feature("changes"))
        self._branch = Branch(turn.keeper.box, repos.access, self.repo, config["branch"])
        self._suffix = f"-{number + 1}" if number else ""
        self._noted = turn.keeper.notes.read(f"branch{self._suffix}") or {
            "agreed": None,
            "since": None,
            "conflicts": [],
        }

    @property
    def pushed_before(self) -> bool:
        return bool(self._noted["agreed"])

    async def catch_up(self) -> None:
        if not (agreed := self._noted["agreed"]):
            return
        try:
            with self._turn.limits.waiting():
                head = (await self._branch.fetch(self._start.commit)).ours
                if head and not await self._branch.same(head, agreed):
                    await self._bring_in(agreed, head)
        except GitError as error:
            self._turn.warn("branch_not_read", f"New commits on the branch could not be brought in. {error}")

    async def _bring_in(self, agreed: str, head: str) -> None:
        workspace = await self._tree(await self._changes.snapshots.take())
        tree, conflicts = await self._branch.bring_into_workspace(workspace, agreed, head)
        snapshot = await self._changes.snapshots.take()
        # The tree also has what no snapshot shows, such as an ignored file or a submodule's new commit.
        self._note(agreed=head, since=[tree, snapshot], conflicts=[*self._noted["conflicts"], *conflicts])
        self._changes.start_next_diff_at(snapshot)
        news = "Somebody added commits to this thread's branch, and their changes are now in the workspace."
        if conflicts:
            news += f" Resolve the conflict markers in: {', '.join(self.repo.prefix + path for path in conflicts)}"
        self._turn.warn("branch_moved", news)
        if self._turn.prompt["engine"]["protocol"] != "shell":
            self._turn.text += f"\n\n{news}"

    async def publish(self, answer: str) -> None:
        title = f"Publishing {self._config['branch']}" + (f" in {self.repo.prefix[:-1]}" if self.repo.prefix else "")
        async with step(self._turn, f"publish{self._suffix}", title, "publish_failed") as said:
            if not self._changes.end:
                raise GitError("The workspace could not be read.")
            if marked := await self._branch.still_in_conflict(self._noted["conflicts"]):
                raise GitError(f"These files still have conflict markers: {marked}")
            heads, commit = await self._push()
            if not commit:
                said.append("There is nothing new to push.")
            if self._config["pull_request"] and (commit or (heads.ours and self.pushed_before)):
                await self._open_pull_request(heads, answer if commit else None)

    async def _push(self) -> tuple[Heads, str | None]:
        """Returns the new commit, if there is one. Should the branch move meanwhile, it starts again from there."""
        heads = await self._branch.fetch(self._start.commit)
        tree = await self._tree(self._changes.end)
        for tries_left in reversed(range(PUSH_TRIES)):
            commit = await self._commit(tree, heads)
            try:
                if commit:
                    await self._branch.push(heads.ours, commit)
                    crash_point("publish.after_push")
                    self._turn.event("branch.pushed", branch=self._config["branch"], commit=commit, repo=self.repo.url)
                break
            except GitError:
                before, heads = heads, await self._branch.fetch(self._start.commit)
                if heads == before or not tries_left:
                    raise
        if commit or heads.ours:
            self._note(agreed=tree, conflicts=[])
        return heads, commit

    async def _commit(self, tree: str, heads: Heads) -> str | None:
        parent = heads.ours or self._start.commit
        if heads.ours:
            tree = await self._branch.merged(
                heads.ours, self._noted["agreed"] or self._start.commit or EMPTY_TREE, tree
            )
        if await self._branch.same(tree, parent):
            return None
        await self._check(parent or EMPTY_TREE, tree)
        message = f"{leaks.masked(self._turn, self._config['title'])}\n\n{self._config['trailers']}\n"
        parents = [*filter(None, [parent]), *await self._branch.merged_from(heads.base, parent)]
        return await self._branch.commit(tree, parents, message, self._author)

    async def _check(self, parent: str, tree: str) -> None:
        """A secret that a file had before is not ours to hold back."""
        changes = await leaks.changes_with_secrets(self._turn, self._branch.git, parent, tree)
        if leaking := some_of([change.path for change in changes if change.after - change.before]):
            raise GitError(f"The value of a secret is in {leaking}, so nothing was pushed. A reply can remove it.")
        if large := some_of(await lfs.contents_in_place_of_pointers(self._branch.git, parent, tree)):
            raise GitError(f"Git LFS files cannot be pushed, and these were changed: {large}. The diff has them.")

    async def _open_pull_request(self, heads: Heads, answer: str | None) -> None:
        said = {"title": self._config["title"], "request": self._config["request"]}
        said |= {} if answer is None else {"answer": clip(answer, QUOTED_CHARACTERS)}
        reply = await self._turn.call("_pull_request", {"repo": self._number, "base": heads.base or "main", **said})
        if "error" in reply:
            raise GitError(f"The branch has the work, but the pull request does not. {reply['error']['message']}")

    async def _tree(self, snapshot: str) -> str:
        tree, then = self._noted["since"] or (self._start.tree, self._changes.base)
        return await self._branch.tree_of_workspace(tree, then, snapshot)

    def _note(self, **facts: Any) -> None:
        self._noted |= facts
        self._turn.keeper.notes.write(f"branch{self._suffix}", self._noted)


FEATURE = Publish
