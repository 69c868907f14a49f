"""What the relay lets a sandbox do, and where it adds a token."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from apps.core.addresses import Guard, endpoint
from apps.sandboxes.keeper.git.remotes import Remote

NO_COMMIT = "0" * 40


class Push(NamedTuple):
    """The one update that may go through. The server applies it only if the branch is still at `old`."""

    #: The repository's identity.
    to: str
    old: str
    new: str
    ref: str


class Access:
    def __init__(self, named: list[Remote], tokens: dict[str, str], private_hosts: list[str]) -> None:
        self.guard = Guard(private_hosts, "USEAGENT_GIT_PRIVATE_HOSTS")
        self.named = named
        self.submodules: list[Remote] = []
        #: Where the host says that a repository has moved, by its identity.
        self.moved: dict[str, Remote] = {}
        self.push: Push | None = None
        self._tokens = tokens
        self._cloning = False

    @contextmanager
    def cloning(self) -> Iterator[None]:
        """Nothing but our own git may be running. Whatever it asks for is then a submodule."""
        self._cloning = True
        try:
            yield
        finally:
            self._cloning = False

    def find(self, asked: Remote) -> Remote | None:
        """The repository as it was named, if the sandbox may read it."""
        for known in (*self.named, *self.submodules):
            if known.identity == asked.identity:
                return known
        if self._cloning:
            self.submodules.append(asked)
            return asked
        return None

    def authorization(self, remote: Remote) -> str | None:
        """A submodule shares its repository's token only if it has the same owner: anybody can name a submodule."""
        owned = any(remote.owner.lower() == named.owner.lower() for named in self.named)
        return self._tokens.get(remote.host) if owned and may_carry_token(remote.url, self.guard) else None

    def may_push_to(self, remote: Remote) -> bool:
        return self.push is not None and remote.identity == self.push.to

    def permits(self, body: bytes) -> bool:
        """Whether a `git-receive-pack` request asks for no more than `push`. Git's probe asks for nothing."""
        allowed = " ".join(self.push[1:] if self.push else ()).encode()
        while re.fullmatch(b"[0-9a-f]{4}", body[:4]):
            if not (length := int(body[:4], 16)):
                return True
            line, body = body[4:length].partition(b"\0")[0].removesuffix(b"\n"), body[length:]
            if not line or (line != allowed and not re.fullmatch(b"shallow [0-9a-f]{40}", line)):
                break
        return False


def may_carry_token(url: str, guard: Guard) -> bool:
    """Plain HTTP will do only for a host that the operator has listed."""
    return url.startswith("https://") or endpoint(url) in guard.listed
