from typing import NamedTuple


class Outcome(NamedTuple):
    status: str
    failure: dict[str, str] | None = None


COMPLETED = Outcome("completed")
CANCELLED = Outcome("cancelled")


class Failure(Exception):
    """Ends the turn as failed, with one of the documented failure codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.outcome = Outcome("failed", {"code": code, "message": message[:2000]})
