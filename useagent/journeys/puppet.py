"""An ACP agent for tests and benchmarks, which runs each prompt as Python. It runs inside the sandbox."""

import itertools
import json
import sys
from typing import Any

_ids = itertools.count(1)


def send(**message: Any) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def update(name: str, **fields: Any) -> None:
    send(method="session/update", params={"sessionId": "puppet", "update": {"sessionUpdate": name, **fields}})


def say(text: str) -> None:
    update("agent_message_chunk", content={"type": "text", "text": text})


def tool(title: str, output: str = "") -> None:
    tool_id = f"tool-{next(_ids)}"
    update("tool_call", toolCallId=tool_id, title=title, kind="execute", status="in_progress")
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    update("tool_call_update", toolCallId=tool_id, status="completed", content=content)


def ask(title: str) -> bool:
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    call = {"toolCallId": f"tool-{next(_ids)}", "title": title, "kind": "execute"}
    asked = {"sessionId": "puppet", "toolCall": call, "options": options}
    send(id=next(_ids), method="session/request_permission", params=asked)
    answer = next(message for message in map(json.loads, sys.stdin) if "result" in message)
    return answer["result"]["outcome"].get("optionId") == "allow_once"


def main() -> None:
    answers = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "puppet"}}
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "session/prompt":
            exec(message["params"]["prompt"][0]["text"], globals())
            send(id=message["id"], result={"stopReason": "end_turn"})
        elif "id" in message:
            send(id=message["id"], result=answers.get(message["method"], {}))


if __name__ == "__main__":
    main()
