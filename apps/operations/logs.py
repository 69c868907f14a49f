"""Log lines for people, or as JSON. Whatever a call passes as `extra` under these names becomes a field."""

import json
import logging
from datetime import UTC, datetime

from useagent.config import SetupError

FIELDS = ("organization_id", "thread_id", "run_id", "sandbox_id", "status", "code", "seconds")


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name in FIELDS if (value := getattr(record, name, None)) is not None}


class Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _fields(record).items())
        return f"{self.formatTime(record)} {record.levelname} {record.name} {record.message}{fields}"


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"at": at, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        trace = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps({**line, **_fields(record), **trace}, default=str)


class UnknownHost(logging.Filter):
    """Django would log a traceback, and name a setting that an operator cannot reach."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg = record.getMessage().replace("ALLOWED_HOSTS", "USEAGENT_ALLOWED_HOSTS")
        record.args = record.exc_info = None
        return True


def formatter(name: str) -> logging.Formatter:
    if chosen := {"": Text, "text": Text, "json": Json}.get(name.strip().lower()):
        return chosen()
    raise SetupError(f"USEAGENT_LOG_FORMAT must be text or json, not {name!r}.")
