"""The gateway, for engines: the Model Context Protocol over streamable HTTP, with no sessions."""

import asyncio
import json
from typing import TYPE_CHECKING, Any

from aiohttp import web

from apps.sandboxes.keeper.routes.tools import call, read_object

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
PROGRESS_SECONDS = 10


async def handle(keeper: "Keeper", request: web.BaseRequest) -> web.StreamResponse:
    if request.method != "POST":
        raise web.HTTPMethodNotAllowed(request.method, ["POST"])
    try:
        message = await read_object(request)
    except ValueError as cause:
        refusal = {"code": -32700, "message": f"The request must be a JSON object, but {cause}."}
        return web.json_response({"jsonrpc": "2.0", "id": None, "error": refusal}, status=400)
    if "id" not in message or "method" not in message:
        return web.Response(status=202)
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    match message:
        case {"method": "initialize", "params": {"protocolVersion": asked}}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "useagent", "version": "1"}}
            reply["result"] = {"protocolVersion": asked if asked in VERSIONS else VERSIONS[0], **about}
        case {"method": "ping"}:
            reply["result"] = {}
        case {"method": "tools/list"}:
            reply["result"] = {"tools": keeper.turn.prompt["tools"] if keeper.turn else []}
        case {"method": "tools/call", "params": {"name": str()} as params} if _well_formed(params):
            return await _call(keeper, request, reply, params)
        case {"method": "tools/call" | "initialize"}:
            reply["error"] = {"code": -32602, "message": "Invalid params"}
        case _:
            reply["error"] = {"code": -32601, "message": "Method not found"}
    return web.json_response(reply)


def _well_formed(params: dict[str, Any]) -> bool:
    return all(isinstance(params.get(name) or {}, dict) for name in ("arguments", "_meta"))


async def _call(
    keeper: "Keeper", request: web.BaseRequest, reply: dict[str, Any], params: dict[str, Any]
) -> web.StreamResponse:
    """Answered as an event stream, whose signs of life keep the engine waiting through a slow tool."""
    answer = keeper.background(call(keeper, params["name"], params.get("arguments") or {}))
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(message: dict[str, Any]) -> None:
        await response.write(f"event: message\ndata: {json.dumps(message)}\n\n".encode())

    token, waited = (params.get("_meta") or {}).get("progressToken"), 0
    while not (await asyncio.wait([answer], timeout=PROGRESS_SECONDS))[0]:
        waited += PROGRESS_SECONDS
        await response.write(b": waiting\n\n")
        if token is not None:
            progress = {"progressToken": token, "progress": waited}
            await send({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress})
    await send({**reply, "result": _content(answer.result())})
    return response


def _content(answer: dict[str, Any]) -> dict[str, Any]:
    if error := answer.get("error"):
        return {
            "content": [{"type": "text", "text": f"{error['code']}: {error['message']}"}],
            "isError": True,
        }
    text = {"type": "text", "text": json.dumps(answer["result"], ensure_ascii=False)}
    return {"content": [text, *answer.get("images", [])]}
