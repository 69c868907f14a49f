"""Puts the thread's repositories in the workspace before its first turn, and lets the agent fetch from them."""

from typing import TYPE_CHECKING, Any

from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.git import lfs
from apps.sandboxes.keeper.git.access import Access
from apps.sandboxes.keeper.git.checkout import Repo, Start, check_out
from apps.sandboxes.keeper.git.command import RELAY, STATE, Git, some_of, step
from apps.sandboxes.keeper.git.remotes import Remote
from apps.sandboxes.keeper.git.snapshots import Snapshots
from apps.sandboxes.keeper.turn import Turn

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper

CONFIG = f"{STATE}/gitconfig"


class Repos(Feature):
    ORDER = 10

    def __init__(self, keeper: "Keeper") -> None:
        super().__init__(keeper)
        self.access = Access([], {}, [])
        self._written: list[tuple[str, str]] = []

    def configure(self, turn: Turn, config: Any) -> None:
        self.repos = [Repo(**repo) for repo in config["repos"]]
        self.author: dict[str, str] = config["author"]
        self.snapshots = Snapshots(self.keeper.box, [repo.prefix for repo in self.repos])
        named = [Remote.parse(repo.url) for repo in self.repos if repo.url]
        self.access = Access(named, config["tokens"], config["private_hosts"])
        turn.env["GIT_CONFIG_SYSTEM"] = CONFIG

    async def prepare(self, turn: Turn) -> None:
        noted = self.keeper.notes.read("repos") or await self._check_out(turn)
        self.starts = [Start(*start) for start in noted["starts"]]
        self.access.submodules = [Remote(*each) for each in noted["submodules"]]
        await self._configure_git()

    async def _check_out(self, turn: Turn) -> dict[str, Any]:
        if self.keeper.engine:
            self.keeper.box.destroy()  # What an earlier turn left running must not be taken for a submodule.
        starts, self._written = [], []
        for number, repo in enumerate(self.repos, 1):
            title = "Unpacking the uploaded checkout" if repo.uploaded else f"Cloning {repo.url}"
            async with step(turn, f"clone-{number}", title, "repo_error") as said:
                with self.access.cloning():
                    starts.append(await check_out(turn, repo))
                said.append(f"{repo.folder} is at {starts[-1].commit or 'no commit'}.")
                await self._warn_of_pointers(turn, repo)
                if number == len(self.repos):
                    await self.snapshots.begin()
        noted = {"starts": starts, "submodules": self.access.submodules}
        self.keeper.notes.write("repos", noted)
        return noted

    async def _warn_of_pointers(self, turn: Turn, repo: Repo) -> None:
        if pointers := await lfs.unfetched(Git(self.keeper.box, repo.folder)):
            news = f"Git LFS is not fetched. In {repo.folder}, these hold a pointer and not the real content: "
            turn.warn("lfs_not_fetched", news + some_of(pointers))
            if turn.prompt["engine"]["protocol"] != "shell":
                turn.text += f"\n\n{news}{some_of(pointers)}"

    async def _configure_git(self) -> None:
        """For the agent's own git: who commits, and which addresses go to the relay."""
        settings = [("user.name", self.author["name"]), ("user.email", self.author["email"])]
        settings.append((f"http.{RELAY}.proxy", ""))
        for remote in (*self.access.named, *self.access.submodules):
            rule = f"url.{RELAY}/{remote.scheme}/{remote.host}/{remote.project}.git.insteadOf"
            settings += [(rule, f"{remote.identity}.git"), (rule, f"git@{remote.host}:{remote.project}.git")]
        if settings != self._written:
            write = 'file=$1; shift; mkdir -p "${file%/*}"; rm -f "$file" "$file.lock"\n'
            write += 'while [ $# != 0 ]; do git config --file "$file" --add -- "$1" "$2"; shift 2; done'
            await Git(self.keeper.box).shell(write, CONFIG, *(part for setting in settings for part in setting))
            self._written = settings


FEATURE = Repos
