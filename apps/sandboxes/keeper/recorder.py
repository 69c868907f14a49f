"""Puts a turn's frames in its journal, and keeps the answer that they add up to."""

import asyncio
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from apps.core import kinds
from apps.sandboxes.keeper.outcome import Outcome
from apps.sandboxes.keeper.uplink import Uplink

Frame = dict[str, Any]
#: Changes, holds back or adds frames on their way to the journal. At the seal, it must give up what it holds.
Filter = Callable[[Frame], Iterable[Frame]]

HOLD_SECONDS = 0.003
#: How far an engine may run ahead of a backend that is away, and of one that is there. Running far ahead of one that is
#: there gains nothing: it takes the CPU that others need, and a cancelled run's seal queues behind it all.
AWAY_BACKLOG_BYTES, BACKLOG_BYTES = 64 * 2**20, 384 * 1024
OUTPUT_KEPT = 64 * 1024
ANSWER_KEPT = 2**20
SHELL_TOOL = "shell"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_SURROGATE = re.compile("[\ud800-\udfff]")


class Recorder:
    def __init__(self, uplink: Uplink, run_id: str, filters: list[Filter]) -> None:
        self._uplink, self._filters = uplink, filters
        self._journal = uplink.open_journal(run_id, hold=HOLD_SECONDS)
        self._answer, self._answer_is_stale = bytearray(), False
        self._writing = self._disk_is_full = False
        self.size = 0

    @property
    def answer(self) -> str:
        """What the engine said after its last tool call, or the end of a shell's output."""
        return self._answer.decode(errors="ignore")

    def record(self, frame: Frame) -> None:
        if self._journal.closed:
            return
        frames: Iterable[Frame] = (frame,)
        for change in self._filters:
            frames = [changed for each in frames for changed in change(each)]
        for each in frames:
            self._listen(each)
            line = _utf8(_encode({**each, "result": self.answer or None} if each["type"] == "seal" else each))
            self._journal.append(line)
            self.size += len(line)
        if not self._writing:
            self._writing = True
            asyncio.get_running_loop().call_soon(self._write)

    async def sync(self) -> None:
        """Returns when all that was recorded is on disk, however long the disk stays full."""
        while not self._write(sync=True):
            await asyncio.sleep(0.5)

    async def seal(self, outcome: Outcome) -> None:
        self.record({"type": "seal", **outcome._asdict()})
        await self.sync()
        self._journal.closed = True
        self._uplink.release(self._journal)

    @property
    def full(self) -> bool:
        most = AWAY_BACKLOG_BYTES if self._uplink.away else BACKLOG_BYTES
        return self._disk_is_full or self._journal.backlog > most

    async def room(self) -> None:
        """Call it between reads of a program's output. A full journal holds the program up, and drops nothing."""
        await asyncio.sleep(0)
        while self.full and not self._journal.closed:
            await asyncio.sleep(0.02)
            if self._disk_is_full:
                self._write()

    def _write(self, *, sync: bool = False) -> bool:
        self._writing = False
        if not self._journal.closed:
            self._disk_is_full = True
            with suppress(OSError):
                self._journal.write(sync=sync)
                self._disk_is_full = False
            self._uplink.written(self._journal)
        return not self._disk_is_full

    def _listen(self, frame: Frame) -> None:
        match frame:
            case {
                "message": {
                    "params": {"update": {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}}
                }
            }:
                self._add(text, ANSWER_KEPT)
            case {"message": {"params": {"update": {"sessionUpdate": "tool_call"}}}}:
                self._answer_is_stale = True
            case {"kind": kinds.TOOL_OUTPUT, "data": {"tool_id": tool_id, "text": text}} if tool_id == SHELL_TOOL:
                self._add(text, OUTPUT_KEPT)

    def _add(self, text: str, kept: int) -> None:
        if self._answer_is_stale and text.strip():
            self._answer, self._answer_is_stale = bytearray(), False
        self._answer += _utf8(text)
        del self._answer[:-kept]


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()
