from types import SimpleNamespace

#: The parts of a thread's folder. The sandbox sees `workspace` and `home`, but not `notes`.
PARTS = ("workspace", "home", "notes")


class Config(SimpleNamespace):
    """What a provider tells a keeper. Not a dataclass, whose imports would hold up the sandbox's start."""

    #: The replica in use. Read it anew for each request.
    url: str
    #: All the replicas, as the backend last told of them.
    peers: tuple[str, ...] | list[str] = ()
    token: str
    #: This generation's own folder, which holds the journal.
    folder: str
    thread_folder: str
    engines: str
    #: Host folders that must stay out of sight even if they lie under one that the sandbox sees.
    hidden: list[str]
    #: With no turn and no backend for this long, the keeper exits.
    idle_seconds: float
    #: To `serve` runs, only `replay` the journal of a keeper that died, or only `save` a checkpoint.
    job: str = "serve"
    #: The thread has a past, so an empty folder means that there may be a checkpoint to fetch.
    inherits: bool = False
    furnished: bool = False
    lock_fd: int | None = None

    @property
    def replay(self) -> bool:
        return self.job == "replay"

    def move_on(self) -> None:
        """Take the next replica in turn. The one in use stays known, in case the others are out of reach."""
        self.peers = sorted({self.url, *self.peers})
        self.url = self.peers[self.peers.index(self.url) - 1]
