from typing import NamedTuple


class Config(NamedTuple):
    """What a provider tells a keeper. It comes on stdin, so the token is never on disk or in a process list."""

    url: str
    token: str
    #: This generation's own folder, which holds the journal.
    folder: str
    #: The thread's folder: `workspace` and `home`, which the sandbox sees, and `notes`, which it does not.
    thread_folder: str
    engines: str
    #: Host folders that must stay out of sight even if they lie under one that the sandbox sees.
    hidden: list[str]
    #: With no turn and no backend for this long, the keeper exits.
    idle_seconds: float
    #: Only send the journal of a keeper that died. Never prompt.
    replay: bool = False
    lock_fd: int | None = None
