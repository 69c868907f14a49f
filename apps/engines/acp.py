"""Events from an engine's Agent Client Protocol messages. A message of the wrong shape raises.

Each engine tells of a tool call in its own way. All become `tool.started`, `tool.output`, `file.changed` and
`tool.finished`, in that order.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from apps.core import kinds
from apps.core.text import clip

State = dict[str, Any]
Draft = tuple[str, dict[str, Any]]
CHUNKS = {"agent_message_chunk": kinds.MESSAGE_DELTA, "agent_thought_chunk": kinds.REASONING_DELTA}
ENDINGS = ("completed", "failed")
MAX_OPEN_TOOLS = 200
OVERLAP = 200
#: An edit's diffs wait in the run's state until the edit has worked, so they are kept small.
MAX_CHANGES, DIFF_CHARACTERS = 100, 64 * 1024
#: Matching lines takes quadratic time at worst. A larger changed part is shown as wholly replaced.
MATCHED_LINES = 1000
CONTEXT_LINES = 3
_FENCED = re.compile(r"(`{3,})\w*\n(.*)\n\1", re.DOTALL)
_REPORT = re.compile(
    r"(\nExit Code: (?P<code>\d{1,3}))?(\nSignal: (?P<signal>\d\d?))?"
    r"(\nBackground PIDs: [\d, ]+)?\nProcess Group PGID: \d+\Z"
)
_NEW = {"title": "", "kind": "other", "started": False, "running": False, "seen": 0, "tail": "", "changes": []}


def translate_message(state: State, message: dict[str, Any]) -> Iterator[Draft]:
    if message.get("method") == "session/request_permission":
        asked = message["params"]["toolCall"]
        if asked["toolCallId"] in state.get("tools", {}):
            yield from _tool(state, {**asked, "sessionUpdate": "asked", "status": "pending"})
    if message.get("method") != "session/update":
        return
    update = message["params"]["update"]
    name = update["sessionUpdate"]
    if name in CHUNKS:
        if text := _string(update["content"].get("text", "")):
            yield CHUNKS[name], {"text": text}
    elif name in ("tool_call", "tool_call_update"):
        yield from _tool(state, update)
    elif name == "plan":
        yield _plan(update["entries"])


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _plan(entries: list[dict[str, Any]]) -> Draft:
    steps = [(_string(step["content"]), _string(step["status"])) for step in entries[:100]]
    return kinds.PLAN_UPDATED, {"entries": [{"content": clip(c, 500), "status": s[:20]} for c, s in steps]}


def _tool(state: State, update: dict[str, Any]) -> Iterator[Draft]:
    tools = state.setdefault("tools", {})
    tool_id, first = _string(update["toolCallId"])[:200], update["sessionUpdate"] == "tool_call"
    if tool_id not in tools and (not first or len(tools) >= MAX_OPEN_TOOLS):
        return
    update = _without_report(update)
    tool = {**_NEW, **tools.get(tool_id, {})}
    tool.update({key: clip(_string(update[key]), 1000) for key in ("title", "kind") if update.get(key)})
    status = update.get("status")
    tool["running"] |= status not in (None, "pending")
    tool["changes"] = _changes(update.get("content") or []) or tool["changes"]
    drafts: list[Draft] = []
    # A call first comes as a placeholder. Some engines then name it, and say no more until it has ended.
    if not tool["started"] and (tool["running"] or (not first and update.get("title"))):
        tool["started"] = True
        drafts.append((kinds.TOOL_STARTED, {"tool_id": tool_id, "title": _title(tool, update), "kind": tool["kind"]}))
    # Until a call runs, and in its first message, its content describes it and is not its output.
    has_output = status in ENDINGS or (tool["running"] and update["sessionUpdate"] == "tool_call_update")
    if tool["started"] and (text := _streamed(update) or (_unseen(tool, _output(update)) if has_output else "")):
        drafts.append((kinds.TOOL_OUTPUT, {"tool_id": tool_id, "text": text}))
    # Engines call a command that a stop killed `completed`, so it is left open and ends as the run does.
    if status in ENDINGS and (tool["changes"] or not state.get("stopping")):
        drafts += _ending(tool_id, tool, update)
        tools.pop(tool_id, None)
    else:
        tools[tool_id] = tool  # Only now that the whole update has been read.
    yield from drafts


def _without_report(update: dict[str, Any]) -> dict[str, Any]:
    """Gemini ends a command with one text that holds its output and its exit code. This takes them apart."""
    match update:
        case {"kind": "execute", "status": "completed", "content": [{"content": {"text": str(text)}}]}:
            if text.startswith("Output: ") and (found := _REPORT.search(text, max(0, len(text) - 2000))):
                output = text[: found.start()].removeprefix("Output: ")
                code = 128 + int(found["signal"]) if found["signal"] else int(found["code"] or 0)
                told = {"terminal_output_delta": {"data": "" if output == "(empty)" else output}}
                return {**update, "content": [], "_meta": {**told, "terminal_exit": {"exit_code": code}}}
    return update


def _title(tool: State, update: dict[str, Any]) -> str:
    """Where an engine gives only the tool's name, add the file that it works on."""
    match update.get("locations"):
        case [{"path": str(path)}] if tool["kind"] in ("read", "edit") and path.rpartition("/")[2] not in tool["title"]:
            return clip(f"{tool['title']} {path}", 1000)
    return tool["title"]


def _ending(tool_id: str, tool: State, update: dict[str, Any]) -> Iterator[Draft]:
    code = _exit_code(update)
    status = "failed" if code else update["status"]
    if status == "completed":
        yield from ((kinds.FILE_CHANGED, {"tool_id": tool_id, **change}) for change in tool["changes"])
        match update:
            case {"rawOutput": {"metadata": {"todos": list(entries)}}}:
                yield _plan(entries)
    yield kinds.TOOL_FINISHED, {"tool_id": tool_id, "status": status, "exit_code": code}


def _streamed(update: dict[str, Any]) -> str:
    match update:
        case {"_meta": {"terminal_output_delta": {"data": str(text)}}}:
            return text
    return ""


def _output(update: dict[str, Any]) -> str:
    text = "".join(part["content"].get("text", "") for part in update.get("content") or [] if part["type"] == "content")
    match update:
        case {"_meta": {"claudeCode": _}} if fenced := _FENCED.fullmatch(text):
            return fenced[2]
        case {"rawOutput": {"result": {"content": list(parts)}}} if not text:
            return "".join(part.get("text", "") for part in parts)
    return text


def _unseen(tool: State, output: str) -> str:
    """Engines send all of a call's output each time, or its last part. This is what is new in it."""
    if not output:
        return ""
    if output[: tool["seen"]].endswith(tool["tail"]):
        start = tool["seen"]
    else:
        found = output.rfind(tool["tail"])
        start = found + len(tool["tail"]) if found >= 0 else 0
    tool["seen"], tool["tail"] = len(output), output[-OVERLAP:]
    return output[start:]


def _exit_code(update: dict[str, Any]) -> int | None:
    match update:
        case {"rawOutput": {"metadata": {"exit": int(code)}}} | {"_meta": {"terminal_exit": {"exit_code": int(code)}}}:
            return code if abs(code) < 2**31 else None
    return None


def _changes(content: list[dict[str, Any]]) -> list[dict[str, str]]:
    parts = [part for part in content if part["type"] == "diff"][:MAX_CHANGES]
    changes = []
    for part in parts:
        path = clip(_string(part["path"]), 1000)
        old, new = (_lines(_string(part.get(side) or "")) for side in ("oldText", "newText"))
        diff = "\n".join([f"--- {path}", f"+++ {path}", *_hunks(old, new)])
        changes.append({"path": path, "diff": clip(diff, DIFF_CHARACTERS // len(parts))})
    return changes


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """Only the part between the first and last difference is matched, so a small edit to a large file is quick."""
    first = _shared(old, new)
    last = _shared(old[first:][::-1], new[first:][::-1])
    # Numbers stand in for lines that may not be matched freely. So the context stays at the ends, where git needs it.
    before, after = range(min(first, CONTEXT_LINES)), range(-min(last, CONTEXT_LINES), 0)
    was: Sequence[object] = old[first : len(old) - last]
    now: Sequence[object] = new[first : len(new) - last]
    if max(len(was), len(now)) > MATCHED_LINES:
        was, now = ["old"] * len(was), ["new"] * len(now)
    matcher = difflib.SequenceMatcher(None, [*before, *was, *after], [*before, *now, *after])
    head = first - len(before)
    old, new = old[head:], new[head:]
    for group in matcher.get_grouped_opcodes(CONTEXT_LINES):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{_span(head + old_start, old_end - old_start)} +{_span(head + new_start, new_end - new_start)} @@"
        for tag, old_from, old_to, new_from, new_to in group:
            yield from ((" " if tag == "equal" else "-") + line for line in old[old_from:old_to])
            yield from ("+" + line for line in new[new_from:new_to] if tag != "equal")


def _shared(old: list[str], new: list[str]) -> int:
    differing = (index for index, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differing, min(len(old), len(new)))


def _span(start: int, length: int) -> str:
    return f"{start + 1 if length else start},{length}"
