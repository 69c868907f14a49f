"""Git LFS is not relayed. Its files are named wherever a pointer and a file's content could pass for each other."""

import re

from apps.sandboxes.keeper.git.command import Git, listed

_POINTER = re.compile(r"version https://git-lfs\S+\n(ext-.*\n)*oid sha256:[0-9a-f]{64}\nsize \d+")
_POINTERS = """
    look='git grep -lz "^version https://git-lfs" -- ":(attr:filter=lfs)" || true'
    eval "$look"
    [ ! -f .gitmodules ] || git submodule --quiet foreach --recursive "$look" || true
"""
_KEEP_POINTERS = """
    git ls-files -z ':(attr:filter=lfs)' | xargs -0r sh -c 'for file; do
        if [ -f "$file" ] && git cat-file blob ":0:$file" | grep -qa "^oid sha256:$(sha256sum < "$file" | cut -c-64)"
        then git update-index --assume-unchanged -- "$file"; fi
    done' sh
"""


async def unfetched(git: Git) -> list[str]:
    """The files of a checkout that are only pointers."""
    return (await git.shell(_POINTERS)).split("\0")[:-1]


async def keep_pointers(git: Git) -> None:
    """An uploaded checkout has the contents. Make `git add` leave alone those that their pointers still name."""
    await git.shell(_KEEP_POINTERS)


async def contents_in_place_of_pointers(git: Git, parent: str, tree: str) -> list[str]:
    changed = await git.paths("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", parent, tree)
    words = (await git("check-attr", "-z", "--stdin", "filter", stdin=listed(changed))).split("\0")
    wrong = []
    for path in (path for path, value in zip(words[::3], words[2::3], strict=False) if value == "lfs"):
        start = await git.shell('git cat-file blob "$1" | head -c 1024', f"{tree}:{path}")
        if start and not _POINTER.fullmatch(start):
            wrong.append(path)
    return wrong
