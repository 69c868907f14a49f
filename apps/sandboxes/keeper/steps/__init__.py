"""The keeper's half of the gateway tools that act inside the sandbox.

The backend sees such a call first, and checks its input and the run's rights. Then `MODULE.TOOL(turn, arguments,
granted)` runs here, with what the backend answered. It returns the tool's result, or raises `Refusal`.
"""

import base64
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from apps.sandboxes.keeper.refusal import Refusal

if TYPE_CHECKING:
    from apps.sandboxes.keeper.turn import Turn

Json = dict[str, Any]
MODULES = {
    **dict.fromkeys(("publish_artifact", "fetch_artifact"), "artifacts"),
    **dict.fromkeys(("import_workpiece", "export_workpiece"), "workpieces"),
    "spawn_children": "children",
    **{f"desktop_{verb}": "desktop" for verb in ("open", "screenshot", "click", "scroll", "type", "key", "record")},
}


class Pictured(NamedTuple):
    """A result with a PNG, which engines show to their model."""

    result: Json
    png: bytes


async def perform(turn: "Turn", name: str, arguments: Json) -> Json:
    """A whole call: `{"result"}` with any `"images"`, or `{"error"}`."""
    answer = await turn.call(name, arguments)
    if name not in MODULES or "error" in answer:
        return answer
    try:
        if turn.stopping:  # A step would start the sandbox that has just been destroyed.
            raise Refusal("run_ended", "The run has ended.")
        result = await getattr(import_module(f"{__name__}.{MODULES[name]}"), name)(turn, arguments, answer["result"])
    except Refusal as refusal:
        return {"error": {"code": refusal.code, "message": str(refusal)}}
    except OSError as error:
        return {"error": {"code": "file_error", "message": f"The keeper could not hold the file: {error.strerror}."}}
    if isinstance(result, Pictured):
        image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(result.png).decode()}
        return {"result": result.result, "images": [image]}
    return {"result": result}


async def ask(turn: "Turn", name: str, /, **arguments: Any) -> Any:
    """Call one of the keeper's own tools. Raises `Refusal` with its error."""
    answer = await turn.call(name, arguments)
    if error := answer.get("error"):
        raise Refusal(error["code"], error["message"])
    return answer["result"]
