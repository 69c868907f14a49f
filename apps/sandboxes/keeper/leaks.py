"""Finds the thread's secrets in files that cannot be masked: those of a diff or a commit, and binary ones."""

import asyncio
import os
from collections.abc import Sequence
from typing import NamedTuple, cast

from apps.engines import inside
from apps.sandboxes.keeper.features.secrets import Secrets
from apps.sandboxes.keeper.git.command import Git, GitError
from apps.sandboxes.keeper.git.snapshots import GITLINK
from apps.sandboxes.keeper.masking import Masker
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.turn import Turn

UNPACK = f"LD_LIBRARY_PATH={inside.PYTHON}/lib {inside.PYTHON}/bin/python3 -IS {inside.ROOT}/unpack.py"
MAX_UNPACKED_BYTES = 4 * 2**30
NO_FILE = "000000"
#: Spellings of secrets.
Found = set[bytes]


class Change(NamedTuple):
    """A file that differs between two trees, and the secrets in each version, its name included."""

    path: str
    old_mode: str
    old_blob: str
    before: Found
    after: Found


def _masker(turn: Turn) -> Masker | None:
    """None in a thread that has never had a secret."""
    return cast(Secrets, turn.keeper.feature("secrets")).masker if "secrets" in turn.prompt["features"] else None


def masked(turn: Turn, text: str) -> str:
    """The text may have been cut short."""
    return masker.mask_cut(text) if (masker := _masker(turn)) else text


async def refuse_a_binary_secret(turn: Turn, path: str) -> None:
    """Text is masked as it is sent. Masking any other file would break it, or miss what is compressed."""
    script = f'if [ -f "$2" ] && [ -r "$2" ]; then {UNPACK} "$@"; fi'
    if (masker := _masker(turn)) and any(await _search(turn, masker, script, [path])):
        fix = "Make it again without that. Only in a UTF-8 text file can a secret be masked."
        raise Refusal("holds_secret", f"{path} holds the value of a secret. {fix}")


async def changes_with_secrets(turn: Turn, git: Git, old: str, new: str) -> list[Change]:
    if not (masker := _masker(turn)):
        return []
    words = await git.paths("diff-tree", "-r", "-z", old, new)
    entries = [(path, *facts[1:].split()[:4]) for facts, path in zip(words[::2], words[1::2], strict=True)]
    sides = [(mode, blob) for _, *facts in entries for mode, blob in (facts[::2], facts[1::2])]
    blobs = list({blob for mode, blob in sides if mode not in (NO_FILE, GITLINK)})
    script, command = f'mark=$1; shift; "$@" | {UNPACK} "$mark"', git.argv("cat-file", "--batch")
    found = await _search(turn, masker, script, command, git.env, "".join(f"{blob}\n" for blob in blobs))
    if len(found) != len(blobs):
        raise GitError("The change could not be searched for secrets.")
    inside_of, forms = dict(zip(blobs, found, strict=True)), _forms(masker)

    def held(path: str, mode: str, blob: str) -> Found:
        return set() if mode == NO_FILE else inside_of.get(blob, set()) | _within(os.fsencode(path), forms)

    changes = (
        Change(path, old_mode, old_blob, held(path, old_mode, old_blob), held(path, new_mode, new_blob))
        for path, old_mode, new_mode, old_blob, new_blob in entries
    )
    return [change for change in changes if change.before or change.after]


def _forms(masker: Masker) -> Found:
    """In UTF-8, and in UTF-16 of either byte order."""
    return {form.encode(encoding).rstrip(b"\0") for form in masker.forms for encoding in ("utf-8", "utf-16-le")}


def _within(data: bytes, forms: Found) -> Found:
    return {form for form in forms if form in data}


async def _search(
    turn: Turn, masker: Masker, script: str, words: Sequence[str], env: dict[str, str] | None = None, stdin: str = ""
) -> list[Found]:
    """What is in each file that `unpack.py` prints. It is read in pieces that overlap."""
    mark, forms = os.urandom(16).hex(), _forms(masker)
    overlap = max(map(len, (mark, *forms)))
    process = await turn.keeper.box.spawn(["sh", "-c", script, "sh", mark, *words], env or {}, merge=True)

    async def feed() -> None:
        await process.stdin.write(stdin.encode())
        process.stdin.close()

    feeding, found, window, size = asyncio.create_task(feed()), [Found()], b"", 0
    try:
        with turn.limits.waiting():
            while data := await process.stdout.read():
                if (size := size + len(data)) > MAX_UNPACKED_BYTES:
                    raise Refusal("too_large", f"Only {MAX_UNPACKED_BYTES:,} bytes are searched for secrets.")
                *ended, window = (window[-overlap:] + data).split(mark.encode())
                for part in ended:
                    found[-1:] = [found[-1] | _within(part, forms), Found()]
                found[-1] |= _within(window, forms)
                await asyncio.sleep(0)
            if await process.wait():
                cause = window.decode(errors="replace").strip().rpartition("\n")[2][-300:]
                raise Refusal("file_error", f"The search for secrets failed: {cause}")
        return found[:-1]
    finally:
        feeding.cancel()
        process.signal()
        process.close()
