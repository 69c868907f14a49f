"""Gateway tools for the desktop. Each is checked here, and then carried out by its step in the keeper."""

from typing import Any

from apps.artifacts import blobs
from apps.artifacts.publish import add_artifact
from apps.artifacts.tools import PATH, TEXT, TITLE, allow_a_file
from apps.core import kinds
from apps.core.batch import Batch
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes.gateway import tool
from apps.sandboxes.keeper.desktop.display import HEIGHT, NUMBER, WIDTH
from apps.sandboxes.models import GatewayCall


def _whole(least: int, most: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": least, "maximum": most}


def _choice(*choices: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}


POINT = {"x": _whole(0, WIDTH - 1), "y": _whole(0, HEIGHT - 1)}

for register in (
    tool(
        "desktop_open",
        f"Open a page in Chromium, on a {WIDTH}x{HEIGHT} desktop in this sandbox that the user can watch. It reaches "
        f"servers that you run on localhost. Other programs can use the desktop with DISPLAY={NUMBER}.",
        {"url": {"type": "string", "minLength": 1, "maxLength": 8000}},
    ),
    tool("desktop_screenshot", "See the desktop. The picture is also saved as a PNG file.", {}, {"path": PATH}),
    tool(
        "desktop_click",
        "Click at a point of the screenshot, counted in pixels from its top left.",
        POINT,
        {"button": _choice("left", "middle", "right"), "times": _whole(1, 3)},
    ),
    tool(
        "desktop_scroll",
        "Turn the mouse wheel, at a point or else in the middle.",
        {"direction": _choice("up", "down")},
        {**POINT, "notches": _whole(1, 50)},
    ),
    tool("desktop_type", "Type text. Click the field first.", {"text": {"type": "string", "maxLength": 4000}}),
    tool(
        "desktop_key",
        "Press a key or a combination, by its X name: Return, Tab, Escape, BackSpace, Page_Down, ctrl+a.",
        {"key": {"type": "string", "pattern": r"^\w+(\+\w+)*$", "maxLength": 60}},
    ),
    tool(
        "desktop_record",
        "Start or stop recording the desktop. The video is published as an artifact when it stops or the run ends.",
        {"action": _choice("start", "stop")},
        {"title": TITLE},
    ),
):
    register(allow_a_file)


@tool("_screen", "Show a view that the keeper has sent.", {"sha256": TEXT, "width": {}, "height": {}})
def _screen(batch: Batch, run: Run, call: GatewayCall) -> Any:
    view = add_artifact(run, blobs.find(run.organization_id, call.arguments["sha256"]), "screen.jpg", listed=False)
    size = {name: call.arguments[name] for name in ("width", "height")}
    state.emit(batch, run, kinds.SCREEN_UPDATED, {"url": view.path, **size})
    return {}
