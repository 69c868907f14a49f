"""A turn's limits on time, silence, tool calls and output. They are kept here so that they hold with no backend."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from apps.sandboxes.keeper.outcome import Failure


class Limits:
    def __init__(self, values: dict[str, float]) -> None:
        self.values = values
        self._began = self._heard = time.monotonic()
        self._open_tools: dict[str, float] = {}
        self._tool_calls = 0
        self._waits = 0
        #: Whether an open tool call excuses silence. A command that thinks for long is not a stalled engine.
        self.tools_may_be_silent = True

    def heard(self) -> None:
        self._heard = time.monotonic()

    def tool_opened(self, tool_id: str) -> None:
        if tool_id not in self._open_tools:
            self._open_tools[tool_id] = time.monotonic()
            self._tool_calls += 1

    def tool_closed(self, tool_id: str) -> None:
        self._open_tools.pop(tool_id, None)

    def count_call(self) -> None:
        self._tool_calls += 1

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Inside the block the turn waits for someone else, so only the run's own timeout goes on."""
        self._waits += 1
        try:
            yield
        finally:
            self._waits -= 1
            self.restart_clocks()

    def restart_clocks(self) -> None:
        self.heard()
        self._open_tools = dict.fromkeys(self._open_tools, self._heard)

    def overspent(self, output_bytes: int) -> Failure | None:
        if output_bytes > (most := self.values["max_output_bytes"]):
            return Failure("output_limit", f"The run's output passed max_output_bytes ({most:,.0f}).")
        if self._tool_calls > (most := self.values["max_tool_calls"]):
            return Failure("budget_exceeded", f"The run reached max_tool_calls ({most:,.0f}).")
        return None

    def overdue(self) -> Failure | None:
        now = time.monotonic()
        if now - self._began > (most := self.values["timeout_seconds"]):
            return Failure("timed_out", f"The run took longer than timeout_seconds ({most:g}).")
        if self._waits:
            return None
        if now - min(self._open_tools.values(), default=now) > (most := self.values["tool_seconds"]):
            return Failure("timed_out", f"One tool call took longer than tool_seconds ({most:g}).")
        excused = self._open_tools and self.tools_may_be_silent
        if not excused and now - self._heard > (most := self.values["silence_seconds"]):
            return Failure("stalled", f"The engine said nothing for longer than silence_seconds ({most:g}).")
        return None
