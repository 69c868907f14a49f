"""Decides an engine's requests for permission under the `ask` and `deny` policies."""

import json
from functools import partial
from typing import Any

from apps.core.text import clip
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.turn import Turn

DETAIL_SENT = 128 * 1024  # More than the backend shows, so that it can say when a request was cut.


class Approvals(Feature):
    def configure(self, turn: Turn, config: str) -> None:
        turn.permit = partial(_ask if config == "ask" else _deny, turn)


async def _deny(turn: Turn, tool_call: dict[str, Any]) -> bool:
    turn.warn("approval_denied", f"The run's policy denied this: {_title(tool_call)}")
    return False


async def _ask(turn: Turn, tool_call: dict[str, Any]) -> bool:
    whole = turn.prompt["text"] if turn.prompt["engine"]["protocol"] == "shell" else _detail(tool_call)
    kind = tool_call.get("kind") or "other"
    asked = {
        "title": _title(tool_call),
        # Tools of no known kind have nothing in common, so an answer for the thread covers only the one named.
        "subject": f"other:{_title(tool_call)}" if kind == "other" else str(kind),
        "detail": clip(whole, DETAIL_SENT),
        "tool_id": str(tool_call.get("toolCallId", "")),
    }
    answer = await turn.call("_approve", asked)
    if "error" in answer and not turn.stopping:
        turn.warn("approval_denied", f"This was denied: {asked['title']}. {answer['error']['message']}")
    return answer.get("result") == "allow" and not turn.stopping


def _title(tool_call: dict[str, Any]) -> str:
    return clip(str(tool_call.get("title") or "A tool call"), 1000)


def _detail(tool_call: dict[str, Any]) -> str:
    match tool_call.get("rawInput") or tool_call.get("content"):
        case {"command": str(command), **rest} if rest.keys() <= {"description", "timeout"}:
            return command
        case None | []:
            return str(tool_call.get("title") or "")
        case given:
            return json.dumps(given, indent=2, ensure_ascii=False)


FEATURE = Approvals
