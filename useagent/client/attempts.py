"""Runs one attempt's body, once, and turns whatever comes of it into a report."""

import asyncio
import inspect
import json
import logging
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from useagent.client.errors import TerminalToolError
from useagent.client.records import Json
from useagent.client.tools import Tool, ToolContext

TEXT_SENT = 4000
MAX_DEPTH = 200
log = logging.getLogger("useagent.worker")


def _shallow(result: Any) -> Any:
    """The result in JSON's own types. One too deep for the server to parse would spoil the reports sent with it."""
    level = [value := msgspec.to_builtins(result)]
    for _ in range(MAX_DEPTH):
        holders = [each for each in level if isinstance(each, dict | list | tuple)]
        if not (level := [inner for each in holders for inner in (each.values() if isinstance(each, dict) else each)]):
            return value
    raise ValueError("it is nested too deeply")


class Attempt:
    def __init__(self, tool: Tool[..., Any], given: Json) -> None:
        self.tool, self._given = tool, given
        self.id: str = given["taskId"]
        self.heartbeat_seconds: float = given["heartbeatSeconds"]
        self.context = ToolContext(given["correlationId"], given["retryCount"] + 1, given["runId"])
        self._interrupt: Callable[[], object] = lambda: None

    def cancel(self) -> None:
        """An async body gets `CancelledError`. A thread cannot be stopped, so a sync body has to look."""
        if not self.context.cancelled:
            self.context.cancel()
            self._interrupt()

    def run(self, loop: asyncio.AbstractEventLoop) -> bytes:
        """The report, as JSON."""
        try:
            result = self.tool.body(**self.tool.arguments(self._given["inputData"], self.context))
        except BaseException as error:  # Even `sys.exit` ends only the attempt.
            return self._raised(error)
        if inspect.isawaitable(result):
            return asyncio.run_coroutine_threadsafe(self._finish(result), loop).result()
        return self._returned(result)

    async def _finish(self, result: Awaitable[Any]) -> bytes:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        self._interrupt = lambda: loop.call_soon_threadsafe(task.cancel)
        if self.context.cancelled:
            task.cancel()
        try:
            return self._returned(await result)
        except BaseException as error:
            return self._raised(error)

    def _returned(self, result: Any) -> bytes:
        try:
            # The standard encoder refuses NaN, which msgspec would turn into null.
            text = json.dumps(_shallow(result), allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        except Exception as error:
            return self._failure(f"The result is not JSON: {error}.", terminal=True, errorCode="result_not_json")
        output = text.encode(errors="replace")
        # The rest of the report must fit in the request too.
        if len(output) > (most := self._given["maxOutputBytes"]) - 200:
            reason = f"The result has {len(output):,} bytes, and must be under the limit of {most:,}."
            return self._failure(reason, terminal=True, errorCode="result_too_large")
        log.debug("%s completed task %s", self.tool.name, self.context.task_id)
        return b'{"taskId":"%s","status":"COMPLETED","outputData":%s}' % (self.id.encode(), output)

    def _raised(self, error: BaseException) -> bytes:
        terminal = isinstance(error, TerminalToolError)
        reason = str(error) if terminal else "".join(traceback.format_exception_only(error)).strip()
        below_ours = error.__traceback__ and error.__traceback__.tb_next
        trace = "".join(traceback.format_exception(type(error), error, below_ours))[-TEXT_SENT:]
        return self._failure(reason, terminal=terminal, logs=[{"log": trace}])

    def _failure(self, reason: str, *, terminal: bool, **more: Any) -> bytes:
        about = (self.tool.name, self.context.attempt, self.context.task_id)
        log.warning("%s failed attempt %d of task %s: %r", *about, reason[:500])
        status = "FAILED_WITH_TERMINAL_ERROR" if terminal else "FAILED"
        report = {"taskId": self.id, "status": status, "reasonForIncompletion": reason[:TEXT_SENT], **more}
        return json.dumps(report).encode()
