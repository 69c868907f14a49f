"""The link's messages, for both ends: a line of JSON, then a body. Each end ignores types that it does not know.

Up:    hello {holds}, frames {run, first} with one frame to a line, beat, drained, stopped
Down:  welcome {stored, peers}, ack {run, through}, prompt, refuse, cancel, answer, tell, stop, refused, beat {peers}
"""

import json
from collections.abc import Iterator
from typing import Any

PART_BYTES = 256 * 1024 - 1
MAX_MESSAGE_BYTES = 256 * 2**20
MORE, LAST = b"+", b"."
Message = dict[str, Any]


def split(message: Message, body: bytes = b"") -> Iterator[bytes]:
    """The websocket messages that carry it. They must be sent with nothing in between."""
    whole = json.dumps(message, separators=(",", ":")).encode() + b"\n" + body
    for start in range(0, len(whole), PART_BYTES):
        yield (MORE if start + PART_BYTES < len(whole) else LAST) + whole[start : start + PART_BYTES]


class Joiner:
    def __init__(self) -> None:
        self._whole = bytearray()

    def add(self, part: bytes) -> tuple[Message, bytes] | None:
        """The message and its body, if this part completes one. Raises `ValueError` on what is no message."""
        self._whole += part[1:]
        if part[:1] not in (MORE, LAST) or len(self._whole) > MAX_MESSAGE_BYTES:
            raise ValueError("This is not a part of a link message.")
        if part[:1] == MORE:
            return None
        head, _, body = bytes(self._whole).partition(b"\n")
        self._whole = bytearray()
        try:
            message = json.loads(head)
        except RecursionError:
            message = None
        if not isinstance(message, dict) or "type" not in message:
            raise ValueError("A link message is an object with a type.")
        return message, body
