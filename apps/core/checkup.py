"""What `useagent doctor` prints. An app's `doctor.py` has `def checks() -> Iterable[Finding]`."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    #: `warn` is for what is missing and optional, or not enforced. Only `fail` makes the command exit with 1.
    status: Literal["ok", "warn", "fail"]
    subject: str
    #: One line, with the fix if there is one.
    detail: str
