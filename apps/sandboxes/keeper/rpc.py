"""JSON-RPC with an engine, one message to a line."""

import asyncio
import itertools
import json
import math
from collections.abc import Awaitable, Callable
from typing import Any

from apps.sandboxes.keeper.box import Process
from apps.sandboxes.keeper.outcome import Failure

Message = dict[str, Any]
STDERR_KEPT = 1000


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


_decode = json.JSONDecoder(parse_constant=lambda _: None, parse_float=_finite).decode


class Refusal(Exception):
    """The engine answered a request with an error."""


class Rpc:
    def __init__(
        self,
        process: Process,
        *,
        max_line: float,
        on_message: Callable[[Message], None],
        on_noise: Callable[[str, str], None],
        room: Callable[[], Awaitable[None]],
    ) -> None:
        """`on_noise` gets stderr, and lines that are not messages, with the pipe. `room` is awaited after each read."""
        self.process, self.max_line = process, max_line
        self._on_message, self._on_noise, self._room = on_message, on_noise, room
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message]] = {}
        self._last_words = ""
        self._reading = asyncio.create_task(self._read())

    @property
    def alive(self) -> bool:
        return not self._reading.done() and not self.process.exit.done()

    async def send(self, **message: Any) -> None:
        await self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def request(self, method: str, params: Message) -> Message:
        request_id = next(self._ids)
        answer = self._waiting[request_id] = asyncio.get_running_loop().create_future()
        await self.send(id=request_id, method=method, params=params)
        await asyncio.wait([answer, self._reading], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise self._reading.result()
        match answer.result():
            case {"error": error} if error is not None:
                raise Refusal(_explain(error))
            case {"result": dict(result)}:
                return result
        return {}

    def close(self) -> None:
        self.process.signal()
        self.process.close()

    async def _read(self) -> Failure:
        """Returns why there is no more to read."""
        errors = asyncio.create_task(self._read_errors())
        unread = bytearray()
        while data := await self.process.stdout.read():
            unread += data
            if b"\n" in data:
                *lines, unread = unread.split(b"\n")
                for line in lines:
                    if len(line) > self.max_line:
                        unread = line
                        break
                    self._handle(line.decode(errors="replace"))
            if len(unread) > self.max_line:
                self.close()
                return Failure("output_limit", f"The engine wrote a line over max_frame_bytes ({self.max_line:,.0f}).")
            await self._room()
        self._handle(unread.decode(errors="replace"))
        await asyncio.wait([self.process.exit], timeout=2)
        self.process.signal()
        code = await self.process.wait()
        await errors
        self.close()
        return Failure("engine_exited", f"The engine exited with status {code}. {self._last_words.strip()}".strip())

    async def _read_errors(self) -> None:
        assert self.process.stderr
        async for text in self.process.stderr.text():
            self._last_words = (self._last_words + text)[-STDERR_KEPT:]
            self._on_noise(text, "stderr")
            await self._room()

    def _handle(self, line: str) -> None:
        try:
            message = _decode(line)
            if not isinstance(message, dict):
                raise ValueError
            self._on_message(message)
        except (ValueError, RecursionError):
            if line.strip():
                self._on_noise(line + "\n", "stdout")
            return
        request_id = message.get("id")
        if "method" not in message and isinstance(request_id, int) and request_id in self._waiting:
            self._waiting.pop(request_id).set_result(message)


def _explain(error: Any) -> str:
    match error:
        case {"message": message, "data": data} if data:
            return f"{message}: {data if isinstance(data, str) else json.dumps(data)}"
        case {"message": message}:
            return str(message)
    return json.dumps(error)
