"""Events from an engine's Agent Client Protocol messages. A message of the wrong shape raises."""

import difflib
from collections.abc import Iterator
from typing import Any

from apps.core import kinds
from apps.core.text import clip

State = dict[str, Any]
Draft = tuple[str, dict[str, Any]]
CHUNKS = {"agent_message_chunk": kinds.MESSAGE_DELTA, "agent_thought_chunk": kinds.REASONING_DELTA}
MAX_OPEN_TOOLS = 200
OVERLAP = 200


def translate_message(state: State, message: dict[str, Any]) -> Iterator[Draft]:
    if message.get("method") != "session/update":
        return
    update = message["params"]["update"]
    name = update["sessionUpdate"]
    if name in CHUNKS:
        if text := _string(update["content"].get("text", "")):
            yield CHUNKS[name], {"text": text}
    elif name in ("tool_call", "tool_call_update"):
        yield from _tool(state.setdefault("tools", {}), update)
    elif name == "plan":
        steps = [(_string(step["content"]), _string(step["status"])) for step in update["entries"][:100]]
        yield kinds.PLAN_UPDATED, {"entries": [{"content": clip(c, 500), "status": s[:20]} for c, s in steps]}


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _tool(tools: State, update: dict[str, Any]) -> Iterator[Draft]:
    tool_id = _string(update["toolCallId"])[:200]
    if tool_id not in tools and (update["sessionUpdate"] != "tool_call" or len(tools) >= MAX_OPEN_TOOLS):
        return
    tool = {"title": "", "kind": "other", "started": False, "seen": 0, "tail": "", **tools.get(tool_id, {})}
    tool.update({key: clip(_string(update[key]), 1000) for key in ("title", "kind") if update.get(key)})
    status = update.get("status") or ("in_progress" if tool["started"] else "pending")
    drafts: list[Draft] = []
    # A pending call is a placeholder, whose real title comes with the update that starts it.
    if status != "pending":
        if not tool["started"]:
            tool["started"] = True
            drafts.append((kinds.TOOL_STARTED, {"tool_id": tool_id, "title": tool["title"], "kind": tool["kind"]}))
        content = update.get("content") or []
        output = "".join(part["content"].get("text", "") for part in content if part["type"] == "content")
        if text := _unseen(tool, output):
            drafts.append((kinds.TOOL_OUTPUT, {"tool_id": tool_id, "text": text}))
        if status == "completed":
            drafts += [_change(tool_id, part) for part in content if part["type"] == "diff"]
    # The state changes only now that the whole update has been read.
    if status in ("completed", "failed"):
        code = _exit_code(update)
        ending = {"status": "failed" if code else status, "exit_code": code}
        drafts.append((kinds.TOOL_FINISHED, {"tool_id": tool_id, **ending}))
        tools.pop(tool_id, None)
    else:
        tools[tool_id] = tool
    yield from drafts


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
    match update.get("rawOutput"):
        case {"metadata": {"exit": int(code)}}:
            return code
    return None


def _change(tool_id: str, part: dict[str, Any]) -> Draft:
    path = clip(_string(part["path"]), 1000)
    old, new = (_string(part.get(side) or "")[:200_000].splitlines() for side in ("oldText", "newText"))
    diff = "\n".join(difflib.unified_diff(old, new, path, path, lineterm=""))
    return kinds.FILE_CHANGED, {"tool_id": tool_id, "path": path, "diff": diff}
