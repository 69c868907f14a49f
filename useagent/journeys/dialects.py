"""How each model API spells a request and a streamed answer, for the scripted model."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from useagent.journeys.script import Json, ToolCall

#: `("say", text)`, `("think", text)` or `("tool", call)`.
Part = tuple[str, Any]
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50


def _new(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def offered_tools(body: Json) -> list[str]:
    listed = [*(body.get("tools") or []), *(tool for item in _turns(body) for tool in item.get("tools", []))]
    declared = [each for tool in listed for each in tool.get("functionDeclarations", [tool.get("function", tool)])]
    return [each.get("name") or each.get("type", "") for each in declared]


def user_text(body: Json) -> str:
    """What the user typed, with no tool calls or results."""
    said = [turn.get("content") or turn.get("parts") or [] for turn in _turns(body) if turn.get("role") == "user"]
    return "\n".join(each if isinstance(each, str) else "\n".join(p.get("text", "") for p in each) for each in said)


def _turns(body: Json) -> list[Json]:
    turns = body.get("messages") or body.get("input") or body.get("contents") or []
    return turns if isinstance(turns, list) else []


def chat(model: str, parts: Iterable[Part]) -> Iterator[Json | str]:
    head = {"id": _new("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": model}
    reason = "stop"
    for kind, part in parts:
        if kind == "tool":
            reason, function = "tool_calls", {"name": part.name, "arguments": json.dumps(part.arguments)}
            deltas: list[Json] = [
                {"tool_calls": [{"index": 0, "id": _new("call"), "type": "function", "function": function}]}
            ]
        else:
            deltas = [{"content" if kind == "say" else "reasoning_content": word} for word in _words(part)]
        yield from ({**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield {**head, "choices": [], "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}}
    yield "[DONE]"


def anthropic(model: str, parts: Iterable[Part]) -> Iterator[Json | str]:
    message = {"id": _new("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}}}
    reason = "end_turn"
    for index, (kind, part) in enumerate(parts):
        if kind == "tool":
            reason, block = "tool_use", {"type": "tool_use", "id": _new("toolu"), "name": part.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(part.arguments)}]
        else:
            name = "text" if kind == "say" else "thinking"
            block, deltas = {"type": name, name: ""}, [{"type": f"{name}_delta", name: word} for word in _words(part)]
            deltas += [{"type": "signature_delta", "signature": "scripted"}] if kind == "think" else []
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def responses(model: str, parts: Iterable[Part]) -> Iterator[Json | str]:
    response = {"id": _new("resp"), "object": "response", "created_at": 1, "model": model}
    yield {"type": "response.created", "response": response}
    for index, (kind, part) in enumerate(parts):
        item = _item(kind, part)
        place = {"item_id": item["id"], "output_index": index, "content_index": 0, "summary_index": 0}
        empty: Json = {name: [] for name in ("content", "summary") if name in item}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        if kind != "tool":
            event = "response.output_text.delta" if kind == "say" else "response.reasoning_summary_text.delta"
            yield from ({"type": event, **place, "delta": word} for word in _words(part))
        yield {"type": "response.output_item.done", "output_index": index, "item": item | {"status": "completed"}}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _item(kind: str, part: Any) -> Json:
    if kind == "say":
        content = [{"type": "output_text", "text": part, "annotations": []}]
        return {"id": _new("msg"), "type": "message", "role": "assistant", "content": content}
    if kind == "think":
        return {"id": _new("rs"), "type": "reasoning", "summary": [{"type": "summary_text", "text": part}]}
    return {"id": _new("fc"), "call_id": _new("call"), **_call_item(part)}


def _call_item(call: ToolCall) -> Json:
    if call.name == "tool_search":
        return {"type": "tool_search_call", "execution": "client", "arguments": call.arguments}
    if isinstance(call.arguments, str):
        return {"type": "custom_tool_call", "name": call.name, "input": call.arguments}
    named = {"name": call.name, "namespace": call.namespace} if call.namespace else {"name": call.name}
    return {"type": "function_call", **named, "arguments": json.dumps(call.arguments)}


def google(model: str, parts: Iterable[Part]) -> Iterator[Json | str]:
    for kind, part in parts:
        if kind == "tool":
            pieces: list[Json] = [{"functionCall": {"name": part.name, "args": part.arguments}}]
        else:
            pieces = [{"text": word} for word in _words(part)] if kind == "say" else [{"text": part, "thought": True}]
        yield from ({"candidates": [{"content": {"role": "model", "parts": [piece]}}]} for piece in pieces)
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    ending = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
    yield {"candidates": [ending], "usageMetadata": usage, "modelVersion": model}


#: By the end of the request's path.
DIALECTS = {"/chat/completions": chat, "/messages": anthropic, "/responses": responses, "enerateContent": google}
