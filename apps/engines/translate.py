"""The one translator: a run's frames in, its events out. It is pure, so it always gives the same events.

The keeper writes each frame's envelope, and an engine controls only what is inside `message` or `text`:

    {"type": "started"}
    {"type": "acp", "message": {...}}              a JSON-RPC message from the engine
    {"type": "stderr", "text": "..."}
    {"type": "event", "kind": "...", "data": {}}   something that the keeper itself saw or did
    {"type": "stopping"}                           the keeper has asked the engine to stop
    {"type": "seal", "status": "...", "failure": ..., "result": "..."}

Frames of other types are for later apps, and make no events here.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from apps.core import kinds
from apps.core.text import clip, storable
from apps.engines.acp import Draft, State, translate_message

Frame = dict[str, Any]
TEXT_PER_EVENT = 64 * 1024  # Characters. It keeps every stream message under the 1 MiB that clients accept.
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def read_frame(line: str) -> Frame:
    try:
        frame = _decode(line)
        return storable(frame) if "\\u0000" in line else frame
    except (msgspec.DecodeError, RecursionError):
        return {"type": "unreadable"}


def translate(state: State, frames: Iterable[Frame]) -> Iterator[Draft]:
    """`state` is JSON that belongs to the run. It is changed in place, and must be stored with the events."""
    for frame in frames:
        try:
            drafts = [piece for draft in _translate(state, frame) for piece in _bounded(*draft)]
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            message = "The engine sent something that could not be read. The run's frames have it."
            drafts = [(kinds.WARNING, {"code": "unreadable_frame", "message": message})]
        yield from drafts


def finish(state: State, status: str) -> Iterator[Draft]:
    """Close the tool calls that an ended run left open."""
    for tool_id, tool in state.pop("tools", {}).items():
        if not tool["started"]:
            yield kinds.TOOL_STARTED, {"tool_id": tool_id, "title": tool["title"], "kind": tool["kind"]}
        ending = "cancelled" if status == "cancelled" else "failed"
        yield kinds.TOOL_FINISHED, {"tool_id": tool_id, "status": ending, "exit_code": None}


def _translate(state: State, frame: Frame) -> Iterator[Draft]:
    match frame["type"]:
        case "acp":
            yield from translate_message(state, frame["message"])
        case "event":
            kind, data = frame["kind"], frame["data"]
            if kind == kinds.TOOL_STARTED:
                state.setdefault("tools", {})[data["tool_id"]] = {"started": True}
            elif kind == kinds.TOOL_FINISHED:
                state.get("tools", {}).pop(data["tool_id"], None)
            yield kind, data
        case "started":
            yield kinds.RUN_STARTED, {}
        case "stopping":
            state["stopping"] = True
        case "unreadable":
            raise ValueError


def _bounded(kind: str, data: dict[str, Any]) -> Iterator[Draft]:
    if kind not in kinds.STREAMED:
        yield kind, {key: clip(v, TEXT_PER_EVENT) if isinstance(v, str) else v for key, v in data.items()}
    elif len(data["text"]) <= TEXT_PER_EVENT:
        yield kind, data
    else:
        for start in range(0, len(data["text"]), TEXT_PER_EVENT):
            yield kind, {**data, "text": data["text"][start : start + TEXT_PER_EVENT]}
