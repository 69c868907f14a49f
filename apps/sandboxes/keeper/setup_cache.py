"""The files that an environment's set-up made, as an archive in the backend. Each thread gets its own copy."""

import hashlib
from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.git.command import STATE, Git, GitError, step
from apps.sandboxes.keeper.git.snapshots import Snapshots
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.transfer import fetch_into, send_output
from apps.sandboxes.keeper.turn import Turn

# The clock of files moves in ticks. Waiting for the next one makes all that follows newer than the mark.
_MARK = """
    mkdir -p "$1"; touch "$1/mark"
    until touch "$1/tick" && [ "$(find "$1/tick" -newer "$1/mark")" ]; do :; done
"""
# Of a repository's own `.git`, only the hooks are set-up's.
_ARCHIVE = r"""
    cd /
    find ".$1" ".$2" -regextype posix-extended \
        \( -path ".$3" -o -regex "\.$1(/[^/]+)?/\.git/[^/]+" ! -name hooks \) -prune \
        -o -cnewer "$3/mark" -print0 > "$3/made"
    exec tar --create --file=- --null --no-recursion --files-from="$3/made"
"""
_RESTORE = ["tar", "--extract", "--file=-", "--directory=/", "--skip-old-files", "--no-same-owner", "-p"]


class SetupCache:
    def __init__(self, turn: Turn, config: dict[str, Any], snapshots: Snapshots | None) -> None:
        self._turn, self._config, self._snapshots = turn, config, snapshots
        self._git = Git(turn.keeper.box)
        self._key = ""

    async def restore(self) -> bool:
        """It adds files, and replaces none."""
        wanted = [f":(glob){pattern}" for pattern in self._config["lock_files"]]
        locks = await self._snapshots.git("ls-files", "--stage", "--", *wanted) if self._snapshots else ""
        self._key = hashlib.sha256(f"{self._config['recipe']}\n{locks}".encode()).hexdigest()
        if not (sha256 := (await self._turn.call("_find_setup", {"key": self._key})).get("result")):
            return False
        async with step(
            self._turn, "cache", f"Restoring {self._config['name']} from its cache", "setup_failed"
        ) as said:
            try:
                await fetch_into(self._turn, sha256, _RESTORE, env=self._git.env, decompress=True)
            except Refusal as refusal:
                said.append(f"The cache cannot be used, so set-up runs. {refusal}")
        return not said

    async def watch(self) -> None:
        await self._git.shell(_MARK, STATE)

    async def save(self) -> None:
        argv = ["sh", "-ec", _ARCHIVE, "sh", inside.WORKSPACE, inside.HOME, STATE]
        try:
            # Laid over a later commit, an edited file would be out of date.
            others = [f":(glob,exclude){pattern}" for pattern in self._config["lock_files"]]
            if self._snapshots and (edited := await self._snapshots.changed_since_staged(*others)):
                raise GitError(f"It changed {edited[0]}, which is part of the repository.")
            limit = self._config["max_bytes"]
            sent = await send_output(self._turn, argv, env=self._git.env, max_bytes=limit, what="It", compress=True)
            await self._turn.call("_keep_setup", {"key": self._key, "sha256": sent.sha256})
        except (GitError, Refusal) as error:
            self._turn.warn("setup_not_cached", f"The set-up is not cached, so each thread runs it. {error}")
