"""Pushes the thread's work to its branch, and has the backend open or update the pull request.

The note `branch` holds `agreed`: a tree that both the workspace and the branch descend from. What the workspace
has changed since is pushed after a turn, and what the branch has changed since is brought in before one.
"""

from typing import Any, cast

from apps.core.crash import crash_point
from apps.core.text import clip
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.features.changes import Changes
from apps.sandboxes.keeper.features.repos import Repos
from apps.sandboxes.keeper.features.secrets import Secrets
from apps.sandboxes.keeper.git.branch import Branch, Heads
from apps.sandboxes.keeper.git.command import EMPTY_TREE, GitError, step
from apps.sandboxes.keeper.turn import Turn

PUSH_TRIES = 3
QUOTED_CHARACTERS = 4000


class Publish(Feature):
    ORDER = 95

    def configure(self, turn: Turn, config: Any) -> None:
        self._config = config
        self._repos = cast(Repos, self.keeper.feature("repos"))
        self._changes = cast(Changes, self.keeper.feature("changes"))
        self._branch = Branch(self.keeper.box, self._repos.access, self._repos.repos[0], config["branch"])

    async def prepare(self, turn: Turn) -> None:
        self._noted = self.keeper.notes.read("branch") or {"agreed": None, "since": None, "conflicts": []}
        if not (agreed := self._noted["agreed"]):
            return
        try:
            with turn.limits.waiting():
                head = (await self._branch.fetch(self._repos.starts[0].commit)).ours
                if head and not await self._branch.same(head, agreed):
                    await self._catch_up(turn, agreed, head)
        except GitError as error:
            turn.warn("branch_not_read", f"New commits on the branch could not be brought in. {error}")

    async def _catch_up(self, turn: Turn, agreed: str, head: str) -> None:
        workspace = await self._tree(await self._changes.snapshots.take())
        tree, conflicts = await self._branch.bring_into_workspace(workspace, agreed, head)
        snapshot = await self._changes.snapshots.take()
        # The tree also has what no snapshot shows, such as an ignored file or a submodule's new commit.
        self._note(agreed=head, since=[tree, snapshot], conflicts=[*self._noted["conflicts"], *conflicts])
        self._changes.start_next_diff_at(snapshot)
        news = "Somebody added commits to this thread's branch, and their changes are now in the workspace."
        if conflicts:
            news += f" Resolve the conflict markers in: {', '.join(conflicts)}"
        turn.warn("branch_moved", news)
        if turn.prompt["engine"]["protocol"] != "shell":
            turn.text += f"\n\n{news}"

    async def conclude(self, turn: Turn) -> None:
        if self._changes.end and self._changes.end == self._changes.base and not self._noted["agreed"]:
            return
        answer = turn.recorder.answer
        async with step(turn, "publish", f"Publishing {self._config['branch']}", "publish_failed") as said:
            if not self._changes.end:
                raise GitError("The workspace could not be read.")
            if marked := await self._branch.still_in_conflict(self._noted["conflicts"]):
                raise GitError(f"These files still have conflict markers: {marked}")
            heads, commit = await self._push(turn)
            if not commit:
                said.append("There is nothing new to push.")
            if self._config["pull_request"] and (commit or (heads.ours and self._noted["agreed"])):
                await self._open_pull_request(turn, heads, answer if commit else None)
        await self._warn_of_other_repositories(turn)

    async def _push(self, turn: Turn) -> tuple[Heads, str | None]:
        """Returns the new commit, if there is one. Should the branch move meanwhile, it starts again from there."""
        start = self._repos.starts[0].commit
        heads = await self._branch.fetch(start)
        tree = await self._tree(self._changes.end)
        for tries_left in reversed(range(PUSH_TRIES)):
            commit = await self._commit(turn, tree, heads)
            try:
                if commit:
                    await self._branch.push(heads.ours, commit)
                    crash_point("publish.after_push")
                    turn.event("branch.pushed", branch=self._config["branch"], commit=commit)
                break
            except GitError:
                before, heads = heads, await self._branch.fetch(start)
                if heads == before or not tries_left:
                    raise
        if commit or heads.ours:
            self._note(agreed=tree, conflicts=[])
        return heads, commit

    async def _commit(self, turn: Turn, tree: str, heads: Heads) -> str | None:
        head, start = heads.ours, self._repos.starts[0].commit
        if head:
            tree = await self._branch.merged(head, self._noted["agreed"] or start or EMPTY_TREE, tree)
        if await self._branch.same(tree, head or start):
            return None
        message = f"{self._config['title']}\n\n{self._config['trailers']}\n"
        if "secrets" in turn.prompt["features"]:
            mask = cast(Secrets, self.keeper.feature("secrets")).mask
            if await self._branch.adds(head or start, tree, lambda text: mask(text) != text):
                raise GitError("The change holds the value of a secret, so it was not pushed. A reply can remove it.")
            message = mask(message)
        parents = [*filter(None, [head or start]), *await self._branch.merged_from(heads.base, head or start)]
        return await self._branch.commit(tree, parents, message, self._repos.author)

    async def _open_pull_request(self, turn: Turn, heads: Heads, answer: str | None) -> None:
        said = {"title": self._config["title"], "request": self._config["request"]}
        said |= {} if answer is None else {"answer": clip(answer, QUOTED_CHARACTERS)}
        reply = await turn.call("_pull_request", {"base": heads.base or "main", **said})
        if "error" in reply:
            raise GitError(f"The branch has the work, but the pull request does not. {reply['error']['message']}")

    async def _warn_of_other_repositories(self, turn: Turn) -> None:
        if prefix := self._repos.repos[0].prefix:
            compare = ("diff-tree", "-z", "--name-only", self._changes.base, self._changes.end)
            if others := set(await self._changes.snapshots.git.paths(*compare)) - {prefix.rstrip("/")}:
                turn.warn(
                    "not_published", f"Only {prefix} is published. The diff also has: {', '.join(sorted(others))}"
                )

    async def _tree(self, snapshot: str) -> str:
        tree, then = self._noted["since"] or (self._repos.starts[0].tree, self._changes.base)
        return await self._branch.tree_of_workspace(tree, then, snapshot)

    def _note(self, **facts: Any) -> None:
        self._noted |= facts
        self.keeper.notes.write("branch", self._noted)


FEATURE = Publish
