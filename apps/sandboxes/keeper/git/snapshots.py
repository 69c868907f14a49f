"""Snapshots of the whole workspace, in a git store of our own.

The agent's commits, resets and stashes, or the loss of its `.git`, change nothing here. Files are taken as they
are on disk, with no conversion of line ends, and those of a submodule count as plain files.
"""

import re
from collections.abc import Iterable

from apps.engines import inside
from apps.sandboxes.keeper.box import Box
from apps.sandboxes.keeper.git.command import STATE, Git, listed

STORE = f"{STATE}/snapshots.git"
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
GITLINK = "160000"
#: Past this many, by-products are left out by folder: git tries every pattern on every new file.
MAX_PATTERNS = 1000
_BEGIN = """
    store=$1; shift
    rm -rf "$store"; git init --quiet --bare --template= "$store"; mkdir "$store/info"
    echo '* -text -filter' > "$store/info/attributes"
    echo '__pycache__/' > "$store/info/exclude"
    git --git-dir="$store" config core.excludesFile "$PWD/.git/info/exclude"
    git --git-dir="$store" hash-object -w /dev/null
    # With the objects that the repositories already have, the first snapshot writes almost nothing.
    find "$@" -name objects -type d -prune -exec cp -rf --reflink=auto {} "$store" ';'
"""


class Snapshots:
    def __init__(self, box: Box, prefixes: list[str]) -> None:
        self._plain = Git(box)
        self._prefixes = prefixes
        self.git = self._plain.using(GIT_DIR=STORE, GIT_WORK_TREE=inside.WORKSPACE)

    async def begin(self) -> None:
        await self._plain.shell(_BEGIN, STORE, *(f"./{prefix}.git" for prefix in self._prefixes))
        await self.stage()

    async def take(self) -> str:
        await self.stage()
        return await self.git("write-tree")

    async def stage(self) -> None:
        await self._plain.shell('rm -f "$1/index.lock"', STORE)  # A stop can leave one.
        tracked = await self._tracked()
        await self._expect(tracked - set(await self.git.paths("ls-files", "-z")))
        # A file that is now ignored, and not tracked, leaves. With no `.git` to ask, all stay.
        if tracked and (dropped := set(await self.git.paths("ls-files", "-zci", "--exclude-standard")) - tracked):
            await self.git("update-index", "--force-remove", "-z", "--stdin", stdin=listed(dropped))
        # Git looks into a folder with a `.git` of its own only once it expects some file there.
        opened: set[str] = set()
        while nested := {path for path in await self._new() if path.endswith("/")} - opened:
            await self._expect(f"{path}.useagent-way-in" for path in nested)
            opened |= nested
        await self.git("add", "--all")

    async def leave_out_what_is_new(self) -> None:
        """Ignore, from now on, the files made since `stage`. They are by-products, and not the agent's work."""
        if len(new := await self._new()) > MAX_PATTERNS:
            new = await self._new("--directory", "--no-empty-directory")
        await self.leave_out(new)

    async def leave_out(self, new: list[str]) -> None:
        """The repositories are told too, so that the agent does not commit these files."""
        for prefix, folder in (("", STORE), *((prefix, f"{prefix}.git") for prefix in self._prefixes)):
            if patterns := "".join(_pattern(path.removeprefix(prefix)) for path in new if path.startswith(prefix)):
                append = '[ ! -d "$1" ] || { mkdir -p "$1/info"; cat >> "$1/info/exclude"; }'
                await self._plain.shell(append, f"./{folder}" if prefix else folder, stdin=patterns)

    async def changed_since_staged(self, *pathspecs: str) -> list[str]:
        return await self.git.paths("diff", "--name-only", "-z", "--", *pathspecs)

    async def with_entries(self, tree: str, entries: list[tuple[str, str, str]]) -> str:
        """A tree in which each path has the given mode and blob. Mode 0 takes the path out."""
        aside = self.git.using(GIT_INDEX_FILE=f"{STORE}/aside")
        await self._plain.shell('rm -f "$1/aside.lock"', STORE)
        await aside("read-tree", tree)
        lines = listed(f"{mode} {blob}\t{path}" for path, mode, blob in entries)
        await aside("update-index", "-z", "--index-info", stdin=lines)
        return await aside("write-tree")

    async def count(self, before: str, after: str) -> dict[str, int]:
        said = await self.git("diff-tree", "-r", "--shortstat", before, after)
        found = {word: int(number) for number, word in re.findall(r"(\d+) (file|insertion|deletion)", said)}
        return {
            "files": found.get("file", 0),
            "additions": found.get("insertion", 0),
            "deletions": found.get("deletion", 0),
        }

    async def _new(self, *options: str) -> list[str]:
        return await self.git.paths("ls-files", "-z", "--others", "--exclude-standard", *options)

    async def _tracked(self) -> set[str]:
        """What a repository tracks counts even if it is ignored."""
        paths: set[str] = set()
        for prefix in self._prefixes:
            own = self._plain.using(GIT_DIR=".git").at(f"{inside.WORKSPACE}/{prefix}")
            entries = await own.paths("ls-files", "-z", "--stage", "--recurse-submodules", fine=(0, 128))
            paths.update(prefix + entry.partition("\t")[2] for entry in entries if not entry.startswith(GITLINK))
        return paths

    async def _expect(self, paths: Iterable[str]) -> None:
        """`git add --all` then reads each of these files, or drops it if it is not there."""
        if entries := listed(f"100644 {EMPTY_BLOB}\t{path}" for path in sorted(paths)):
            await self.git("update-index", "-z", "--index-info", stdin=entries)


def _pattern(path: str) -> str:
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"([\\*?\[ ])", r"\\\1", path)) + "\n"
