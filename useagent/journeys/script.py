"""What a scripted model does, in steps that mean the same to every engine."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from apps.engines import inside

Json = dict[str, Any]


@dataclass(frozen=True)
class Step:
    kind: str
    details: tuple[Any, ...]


class ToolCall(NamedTuple):
    name: str
    #: Text, for a tool that takes no JSON.
    arguments: Json | str
    namespace: str | None = None


def say(text: str | Callable[[str], str]) -> Step:
    """Text, streamed a word at a time. A function gets the whole request, with the conversation so far."""
    return Step("say", (text,))


def recall(pattern: str) -> Step:
    """Say the last match in the conversation, tool results included, or else `forgotten`."""
    return say(lambda request: (["forgotten", *re.findall(pattern, request)])[-1])


def think(text: str) -> Step:
    return Step("think", (text,))


def shell(command: str) -> Step:
    return Step("shell", (command,))


def edit(path: str, old: str, new: str) -> Step:
    """Replace whole lines of a file in the workspace."""
    return Step("edit", (f"{inside.WORKSPACE}/{path}", old, new))


def plan(*entries: str) -> Step:
    return Step("plan", entries)


def call(tool: str, /, **arguments: Any) -> Step:
    """A gateway tool, over MCP."""
    return Step("call", (tool, arguments))


def wait(ready: Callable[[], object]) -> Step:
    """Hold the answer, with what has been said so far already sent, until `ready` returns something true."""
    return Step("wait", (ready,))


def fail(status: int, message: str = "A scripted failure.") -> Step:
    """Answer one request with an HTTP error."""
    return Step("fail", (status, message))


def cut() -> Step:
    """Drop the connection in the middle of an answer."""
    return Step("cut", ())


def tool_calls(step: Step, offered: list[str], request: str) -> Iterator[ToolCall]:
    """The calls that carry out a step, in the words of the engine that offers these tools."""
    speakers = {"bash": _opencode, "Bash": _claude, "run_shell_command": _gemini}
    speak = next((speakers[name] for name in speakers if name in offered), None)
    if step.kind == "call":
        calls = _gateway(offered, *step.details)
    else:
        confined = "`sandbox_mode` is `read-only`" in request.rpartition("Filesystem sandboxing defines")[2]
        calls = speak(step.kind, *step.details) if speak else _codex(step.kind, confined, *step.details)
    # With its newer models, Codex offers one tool, which runs JavaScript that calls the others.
    return map(_as_javascript, calls) if "functions" in offered else calls


def _as_javascript(call: ToolCall) -> ToolCall:
    name = f"{call.namespace}__{call.name}" if call.namespace else call.name
    return ToolCall("exec", f"text(await tools.{name}({json.dumps(call.arguments)}))")


def _gateway(offered: list[str], tool: str, arguments: Json) -> Iterator[ToolCall]:
    if found := [name for name in offered if re.fullmatch(rf"(mcp_+)?useagent_+{re.escape(tool)}", name)]:
        yield ToolCall(found[0], arguments)
    elif "ToolSearch" in offered:
        yield ToolCall("ToolSearch", {"query": f"select:mcp__useagent__{tool}"})
        yield ToolCall(f"mcp__useagent__{tool}", arguments)
    else:
        if "tool_search" in offered:
            yield ToolCall("tool_search", {"query": tool})
        yield ToolCall(tool, arguments, "mcp__useagent")


def _opencode(kind: str, *details: str) -> Iterator[ToolCall]:
    if kind == "shell":
        yield ToolCall("bash", {"command": details[0], "description": "Run it"})
    elif kind == "edit":
        yield ToolCall("read", {"filePath": details[0]})
        yield ToolCall("edit", dict(zip(("filePath", "oldString", "newString"), details, strict=True)))
    else:
        yield ToolCall(
            "todowrite", {"todos": [{"content": e, "status": "pending", "priority": "high"} for e in details]}
        )


def _claude(kind: str, *details: str) -> Iterator[ToolCall]:
    if kind == "shell":
        yield ToolCall("Bash", {"command": details[0], "description": "Run it"})
    elif kind == "edit":
        yield ToolCall("Read", {"file_path": details[0]})
        yield ToolCall("Edit", dict(zip(("file_path", "old_string", "new_string"), details, strict=True)))
    else:
        yield from (ToolCall("TaskCreate", {"subject": entry, "description": entry}) for entry in details)


def _gemini(kind: str, *details: str) -> Iterator[ToolCall]:
    if kind == "shell":
        yield ToolCall("run_shell_command", {"command": details[0]})
    elif kind == "edit":
        change = dict(zip(("file_path", "old_string", "new_string"), details, strict=True))
        yield ToolCall("replace", {**change, "instruction": "Change it"})
    else:
        yield ToolCall("write_todos", {"todos": [{"description": entry, "status": "pending"} for entry in details]})


def _codex(kind: str, confined: bool, *details: str) -> Iterator[ToolCall]:
    if kind == "shell":
        leave = {"sandbox_permissions": "require_escalated", "justification": "It writes."} if confined else {}
        yield ToolCall("exec_command", {"cmd": details[0], "yield_time_ms": 30_000, **leave})
    elif kind == "edit":
        path, old, new = details
        lines = [f"{sign}{line}" for sign, text in (("-", old), ("+", new)) for line in text.splitlines()]
        patch = ["*** Begin Patch", f"*** Update File: {path}", "@@", *lines, "*** End Patch"]
        yield ToolCall("apply_patch", "\n".join(patch))
    else:
        yield ToolCall("update_plan", {"plan": [{"step": entry, "status": "pending"} for entry in details]})
