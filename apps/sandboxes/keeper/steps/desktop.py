from apps.sandboxes.keeper.desktop.display import HEIGHT, WIDTH, grab
from apps.sandboxes.keeper.desktop.keyboard import type_text
from apps.sandboxes.keeper.features.desktop import Desktop
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.steps import Json, Pictured
from apps.sandboxes.keeper.turn import Turn

BUTTONS = {"left": 1, "middle": 2, "right": 3, "up": 4, "down": 5}
SCREENSHOT = "/tmp/screenshot.png"
KEEP_A_COPY = 'file=$1; shift; mkdir -p -- "$(dirname -- "$file")" && "$@" > "$file" && exec cat < "$file"'


def _desktop(turn: Turn, granted: Json) -> Desktop:
    desktop: Desktop = turn.enlist("desktop")
    desktop.recording.max_bytes = granted["max_bytes"]
    return desktop


async def _xdotool(turn: Turn, granted: Json, *words: object) -> Json:
    desktop = _desktop(turn, granted)
    async with desktop.using(turn):
        await desktop.display.run(["xdotool", *map(str, words)])
    return {"done": True}


async def desktop_open(turn: Turn, arguments: Json, granted: Json) -> Json:
    desktop = _desktop(turn, granted)
    async with desktop.using(turn):
        return await desktop.browser.open(arguments["url"], turn.env)


async def desktop_screenshot(turn: Turn, arguments: Json, granted: Json) -> Pictured:
    desktop, path = _desktop(turn, granted), arguments.get("path", SCREENSHOT)
    one_png = [*grab(30), "-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"]
    async with desktop.using(turn):
        png = await desktop.display.run(["sh", "-c", KEEP_A_COPY, "sh", path, *one_png])
    return Pictured({"path": path, "width": WIDTH, "height": HEIGHT}, png)


async def desktop_click(turn: Turn, arguments: Json, granted: Json) -> Json:
    click = ["click", "--repeat", int(arguments.get("times", 1)), BUTTONS[arguments.get("button", "left")]]
    return await _xdotool(turn, granted, "mousemove", int(arguments["x"]), int(arguments["y"]), *click)


async def desktop_scroll(turn: Turn, arguments: Json, granted: Json) -> Json:
    wheel = {"button": arguments["direction"], "times": arguments.get("notches", 3)}
    return await desktop_click(turn, {"x": WIDTH // 2, "y": HEIGHT // 2, **arguments, **wheel}, granted)


async def desktop_type(turn: Turn, arguments: Json, granted: Json) -> Json:
    desktop = _desktop(turn, granted)
    async with desktop.using(turn):
        await type_text(desktop.display, arguments["text"])
    return {"done": True}


async def desktop_key(turn: Turn, arguments: Json, granted: Json) -> Json:
    return await _xdotool(turn, granted, "key", arguments["key"])


async def desktop_record(turn: Turn, arguments: Json, granted: Json) -> Json:
    desktop = _desktop(turn, granted)
    # With no time limit, because publishing waits for a backend that is away.
    async with desktop.using(turn, None):
        if arguments["action"] == "start":
            await desktop.recording.start(turn, arguments.get("title", ""))
            return {"recording": True}
        if artifact := await desktop.recording.save(turn):
            return artifact
    raise Refusal("not_recording", "No recording is running.")
