"""The filter that keeps secrets out of the journal, and so out of all that is made from it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from apps.core import kinds
from apps.sandboxes.keeper.masking import FRAGMENT, MASK, Masker, Stream, spellings
from apps.sandboxes.keeper.recorder import Frame

#: A secret such as `status` is left alone in keys and in these fields, or no frame could be read.
STRUCTURE = frozenset({"type", "kind", "status", "sessionUpdate", "method", "stopReason", "code", "tool_id"})
PLAIN_WORD = re.compile("[A-Za-z]{1,12}")
#: Fields in which the agent chooses the keys too.
FREE = frozenset({"arguments", "rawInput", "rawOutput"})
SPEECH = ("agent_message_chunk", "agent_thought_chunk")
TERMINAL = ("terminal_output_delta", "terminal_output")
MAX_STREAMS = 256
OVERLAP, KEPT = 200, 64 * 1024
#: Which stream a chunk belongs to, the object and key that hold its text, and how to frame more text of it.
Chunk = tuple[tuple[str, str], dict[str, Any], str, Callable[[str], Frame]]


class MaskedFrames:
    def __init__(self) -> None:
        self.masker, self._unlike_words = Masker(), Masker()
        self._values: set[str] = set()
        self._streams: dict[tuple[str, str], tuple[Stream, Callable[[str], Frame]]] = {}
        #: For each running tool, if its output ends like the start of a secret: its last part, and that ending.
        self._running: dict[str, tuple[str, str] | None] = {}

    def add(self, value: str) -> None:
        if value not in self._values:
            self._values.add(value)
            self.masker.add(forms := list(spellings(value)))
            self._unlike_words.add(form for form in forms if not PLAIN_WORD.fullmatch(form))

    def __call__(self, frame: Frame) -> Iterator[Frame]:
        """It changes a copy, as the keeper goes on to use the engine's message."""
        frame = _copy(frame)
        chunks = [(chunk, chunk[1].pop(chunk[2])) for chunk in _chunks(frame)]
        if _update(frame).get("sessionUpdate") in ("tool_call", "tool_call_update"):
            self._hold_growing_output(_update(frame))
        if frame["type"] == "seal" and frame.get("failure"):
            frame["failure"]["message"] = self.masker.mask_cut(frame["failure"]["message"])
        self._mask(frame, free=False)
        early = list(self._flush(lambda stream: _ends(frame, stream)))
        for (name, holder, key, framed), text in chunks:
            if name not in self._streams and len(self._streams) >= MAX_STREAMS:
                oldest = next(iter(self._streams))
                early += self._flush(oldest.__eq__)
                del self._streams[oldest]
            if name not in self._streams and name[0] in TERMINAL:
                text = self.masker.mask_start(text)  # Codex can drop the first output of a command.
            stream = self._streams.setdefault(name, (Stream(self.masker), framed))[0]
            holder[key] = stream.feed(text)
            if not stream.held:
                del self._streams[name]
        yield from early
        if frame["type"] == "acp" or not chunks or any(holder[key] for (_, holder, key, _), _ in chunks):
            yield frame
        if frame["type"] == "seal":
            self._streams.clear()
            self._running.clear()

    def _flush(self, due: Callable[[tuple[str, str]], bool]) -> Iterator[Frame]:
        for name, (stream, framed) in self._streams.items():
            if due(name) and (text := stream.flush()):
                made = framed("")
                _, holder, key, _ = next(_chunks(made))
                self._mask(made, free=False)
                holder[key] = text
                yield made

    def _hold_growing_output(self, update: dict[str, Any]) -> None:
        """Engines send a running tool's whole output each time, so what is left out here comes with the next."""
        tool_id = str(update.get("toolCallId"))
        if tool_id not in self._running and update.get("status") != "in_progress":
            return  # Until it runs, its content only describes it.
        if earlier := self._running.pop(tool_id, None):
            self._take_up(update, *earlier)
        if _finished(update) or len(self._running) >= MAX_STREAMS:
            return
        self._running[tool_id] = None
        for part in ("rawOutput", "content") if update["sessionUpdate"] == "tool_call_update" else ():
            for holder, key in _strings([update.get(part)]):
                if key in ("text", "output", "stdout", "stderr"):
                    stream, whole = Stream(self.masker), holder[key]
                    holder[key] = stream.feed(whole)
                    if stream.held and part == "content":
                        self._running[tool_id] = whole[-len(stream.held) - KEPT :], stream.held

    def _take_up(self, update: dict[str, Any], earlier: str, held: str) -> None:
        """Put back what was held, if this update would not repeat it."""
        texts = [holder for holder, key in _strings([update.get("content")]) if key == "text"]
        if texts and not any(earlier[-OVERLAP:] in holder["text"] for holder in texts):
            joined = held + texts[0]["text"]
            goes_on = not self.masker.unfinished(joined) or any(left == 0 for left, _ in self.masker.spans(joined))
            texts[0]["text"] = joined if goes_on else self.masker.mask_cut(held) + texts[0]["text"]
        elif not update.get("content"):
            text = self.masker.mask_cut(earlier) if _finished(update) else earlier
            update["content"] = [{"type": "content", "content": {"type": "text", "text": text}}]

    def _mask(self, root: Any, *, free: bool) -> None:
        stack = [(root, free)]
        while stack:
            node, free = stack.pop()
            careful = self.masker if free else self._unlike_words
            for key, value in list(node.items() if isinstance(node, dict) else enumerate(node)):
                if isinstance(value, dict | list):
                    stack.append((value, free or key in FREE))
                elif isinstance(value, str):
                    masker = careful if key in STRUCTURE else self.masker
                    cut = len(value) > FRAGMENT and (value.endswith("…") or value.startswith(("…", "...")))
                    node[key] = masker.mask_cut(value) if cut else masker.mask(value)
                elif free and isinstance(value, int | float) and self.masker.spans(str(value)):
                    node[key] = MASK
                if isinstance(key, str) and (masked := careful.mask(key)) != key:
                    node[masked] = node.pop(key)


def _copy(frame: Frame) -> Frame:
    """Without recursion, since an engine chooses how deep its messages are."""
    stack: list[Any] = [copied := dict(frame)]
    while stack:
        node = stack.pop()
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, dict | list | tuple):
                node[key] = dict(value) if isinstance(value, dict) else list(value)
                stack.append(node[key])
    return copied


def _strings(root: Any) -> Iterator[tuple[Any, Any]]:
    stack = [root]
    while stack:
        node = stack.pop()
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, dict | list):
                stack.append(value)
            elif isinstance(value, str):
                yield node, key


def _update(frame: Frame) -> dict[str, Any]:
    match frame:
        case {"type": "acp", "message": {"params": {"update": dict(update)}}}:
            return update
    return {}


def _acp(**update: Any) -> Frame:
    return {"type": "acp", "message": {"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}}}


def _finished(update: dict[str, Any]) -> bool:
    return update.get("status") in ("completed", "failed")


def _chunks(frame: Frame) -> Iterator[Chunk]:
    """The texts in a frame that continue earlier ones."""
    match frame:
        case {"type": "stderr", "text": str(), **others}:
            name = ("stderr", str(others.get("pipe")))
            yield name, frame, "text", lambda text: {"type": "stderr", **others, "text": text}
        case {"type": "event", "kind": kind, "data": {"text": str(), **rest} as data} if kind in kinds.STREAMED:
            name = (kind, str(data.get("tool_id")))
            yield name, data, "text", lambda text: {"type": "event", "kind": kind, "data": {**rest, "text": text}}
    match _update(frame):
        case {"sessionUpdate": said, "content": {"text": str()} as content} if said in SPEECH:
            yield (said, ""), content, "text", lambda t: _acp(sessionUpdate=said, content={"type": "text", "text": t})
        case {"toolCallId": str(tool_id), "_meta": dict(meta)}:
            for field in TERMINAL:
                if isinstance(output := meta.get(field), dict) and isinstance(output.get("data"), str):
                    yield (field, tool_id), output, "data", _terminal(field, tool_id)


def _terminal(field: str, tool_id: str) -> Callable[[str], Frame]:
    return lambda text: _acp(sessionUpdate="tool_call_update", toolCallId=tool_id, _meta={field: {"data": text}})


def _ends(frame: Frame, stream: tuple[str, str]) -> bool:
    """Whether what this stream holds back belongs before the frame."""
    match frame:
        case {"type": "seal"}:
            return True
        case {"type": "event", "kind": kinds.TOOL_FINISHED, "data": {"tool_id": tool_id}}:
            return stream == (kinds.TOOL_OUTPUT, tool_id)
        case {"type": "acp", "message": {"result": {"stopReason": _}}}:
            return stream[0] in SPEECH
    update = _update(frame)
    if stream[0] in SPEECH:
        return update.get("sessionUpdate") in ("tool_call", *(other for other in SPEECH if other != stream[0]))
    return _finished(update) and update.get("toolCallId") == stream[1]
