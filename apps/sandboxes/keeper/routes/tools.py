"""The gateway, for `useagent-tool`."""

import json
from typing import TYPE_CHECKING, Any

from aiohttp import web

from apps.sandboxes.keeper import steps

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper

MAX_DEPTH = 64


def too_deep(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not levels or any(
        too_deep(each, levels - 1) for each in (value.values() if isinstance(value, dict) else value)
    )


def error(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


async def read_object(request: web.BaseRequest) -> dict[str, Any]:
    """Raises `ValueError`, with the cause, unless the body is a JSON object of at most 1 MiB."""
    try:
        value = json.loads(await request.read())
        json.dumps(value, allow_nan=False)
    except web.HTTPRequestEntityTooLarge:
        raise ValueError("it is larger than 1 MiB") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("it is another kind of value")
    # A frame that the backend could not read would leave its call waiting for ever.
    if too_deep(value, MAX_DEPTH):
        raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
    return value


async def call(keeper: "Keeper", name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A call from the agent. Names that start with `_` are for the keeper's own calls."""
    turn = keeper.turn
    if not turn or turn.stopping:
        return error("run_ended", "Tools can be called only during a run.")
    if name.startswith("_"):
        return error("unknown_tool", f"There is no tool named {name!r}.")
    return await steps.perform(turn, name, arguments)


async def handle(keeper: "Keeper", request: web.BaseRequest) -> web.StreamResponse:
    if request.method == "GET":
        listing = keeper.turn.call("_list", {}) if keeper.turn else call(keeper, "", {})
        return web.json_response(await listing)
    try:
        arguments = await read_object(request)
    except ValueError as cause:
        return web.json_response(error("invalid", f"The input must be a JSON object, but {cause}."))
    if keeper.turn:
        keeper.turn.limits.count_call()
        keeper.turn.check_budget()
    return web.json_response(await call(keeper, request.path.removeprefix("/tools/"), arguments))
