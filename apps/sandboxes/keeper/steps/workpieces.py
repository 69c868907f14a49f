from apps.sandboxes.keeper.steps import Json, ask
from apps.sandboxes.keeper.steps.artifacts import fetch_artifact, send_for_people
from apps.sandboxes.keeper.turn import Turn


async def import_workpiece(turn: Turn, arguments: Json, granted: Json) -> Json:
    sent = await send_for_people(turn, arguments["path"], granted["max_bytes"])
    return await ask(turn, "_import", sha256=sent.sha256, **arguments)


async def export_workpiece(turn: Turn, arguments: Json, granted: Json) -> Json:
    return await fetch_artifact(turn, arguments, granted) if "path" in arguments else granted
