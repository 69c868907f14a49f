"""One file for each run, with one frame to a line. A frame's number is its line's."""

import os
from collections import deque
from pathlib import Path
from typing import NamedTuple

MESSAGE_BYTES = 32 * 1024


class Place(NamedTuple):
    """The end of a frame."""

    number: int
    offset: int


class Journal:
    def __init__(self, path: Path) -> None:
        """A file that exists is a dead keeper's. It ends at its last whole frame, and takes no more."""
        self.run_id, self._path = path.name, path
        self.closed = path.exists()
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._unwritten = bytearray()
        self._named = self.closed
        self.sent = self.acknowledged = Place(0, 0)
        self.end = self._find(None) if self.closed else self.sent
        self.in_flight: deque[Place] = deque()

    def append(self, line: bytes) -> None:
        self._unwritten += line
        self._unwritten += b"\n"

    def write(self, *, sync: bool = False) -> None:
        """Frames are sent only once written. After an `OSError`, such as a full disk, it can be called again."""
        done = 0
        while done < len(self._unwritten):
            done += os.pwrite(self._descriptor, self._unwritten[done:], self.end.offset + done)
        if sync:
            os.fdatasync(self._descriptor)
        if sync and not self._named:
            folder = os.open(self._path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
            self._named = True
        self.end = Place(self.end.number + self._unwritten.count(b"\n"), self.end.offset + done)
        self._unwritten.clear()

    @property
    def backlog(self) -> int:
        """Bytes that the backend does not have yet."""
        return self.end.offset + len(self._unwritten) - self.acknowledged.offset

    @property
    def settled(self) -> bool:
        return self.closed and not self.backlog

    def take(self) -> tuple[int, bytes]:
        """The number of the next frame to send, and it and those after it that fit in one message."""
        first, start = self.sent.number + 1, self.sent.offset
        data = bytearray()
        while (cut := data.rfind(b"\n", -MESSAGE_BYTES)) < 0:
            size = min(MESSAGE_BYTES, self.end.offset - start - len(data))
            if not (more := os.pread(self._descriptor, size, start + len(data))):
                raise EOFError(f"The journal {self._path} has been cut short.")
            data += more
        self.sent = Place(first + data.count(b"\n", 0, cut), start + cut + 1)
        self.in_flight.append(self.sent)
        return first, bytes(data[:cut])

    def acknowledge(self, number: int) -> None:
        while self.in_flight and self.in_flight[0].number <= number:
            self.acknowledged = self.in_flight.popleft()

    def resume(self, stored: int) -> None:
        """Send again from after the last frame that the backend has."""
        if stored != self.acknowledged.number:
            self.acknowledged = self._find(min(stored, self.end.number))
        self.sent = self.acknowledged
        self.in_flight.clear()

    def delete(self) -> None:
        os.close(self._descriptor)
        self._path.unlink(missing_ok=True)

    def _find(self, number: int | None) -> Place:
        place = Place(0, 0)
        with self._path.open("rb") as lines:
            for line in lines:
                # A power cut can leave half a line, or zeros where a block was never written.
                if place.number == number or not line.endswith(b"\n") or b"\0" in line:
                    break
                place = Place(place.number + 1, place.offset + len(line))
        return place
