"""What the API returns. Each is the JSON object itself, whose keys can also be read as typed attributes."""

from typing import TYPE_CHECKING, Any, Literal, TypedDict

Json = dict[str, Any]
Status = Literal["queued", "running", "completed", "failed", "cancelled"]
ENDED = ("completed", "failed", "cancelled")


class Failure(TypedDict):
    code: str
    message: str


class Record(dict[str, Any]):
    if not TYPE_CHECKING:  # A type checker would otherwise accept any attribute.

        def __getattr__(self, name: str) -> Any:
            try:
                return self[name]
            except KeyError:
                raise AttributeError(name) from None


class Run(Record):
    id: str
    thread_id: str
    position: int
    status: Status
    waiting_on: str | None
    prompt: str
    engine: str
    model: str | None
    creator: str
    metadata: Json
    result: str | None
    failure: Failure | None
    usage: Json
    created_at: str
    started_at: str | None
    finished_at: str | None
    url: str
    pull_request_url: str | None


class Event(Record):
    cursor: int
    thread_id: str
    run_id: str
    kind: str
    at: str
    data: Json


class Task(Record):
    id: str
    tool: str
    domain: str | None
    run_id: str | None
    status: Status
    stalled: bool
    stall: Json | None
    input: Json
    output: Any
    failure: Failure | None
    attempts: list[Json]
    created_at: str
    finished_at: str | None


class RunOptions(TypedDict, total=False):
    """The fields of `POST /runs`, beside the prompt."""

    engine: str | None
    model: str | None
    thread_id: str | None
    on_busy: Literal["enqueue", "interrupt", "reject"] | None
    repos: list[Json] | None
    uploads: list[str] | None
    secrets: list[str] | None
    approvals: Literal["auto", "ask", "deny"] | None
    environment: str | None
    verify: str | None
    publish: Json | None
    notify: Json | None
    domain: str | None
    checkpoint: str | None
    stateful: bool | None
    recall: bool | None
    metadata: Json | None
    limits: dict[str, float] | None
