"""Text that PostgreSQL can store."""

import re
from typing import Any

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """A JSON value with each NUL and lone surrogate, in keys too, replaced by a visible U+FFFD."""
    if isinstance(value, str):
        return UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [storable(item) for item in value]
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    return value


def headline(text: str, length: int) -> str:
    """The first line that says anything."""
    return clip(" ".join(text.lstrip()[:500].partition("\n")[0].split()), length)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
