from apps.sandboxes.keeper.steps import Json, ask
from apps.sandboxes.keeper.transfer import fetch_file, send_file
from apps.sandboxes.keeper.turn import Turn


async def publish_artifact(turn: Turn, arguments: Json, granted: Json) -> Json:
    sent = await send_file(turn, arguments["path"], max_bytes=granted["max_bytes"], masked=True)
    return await ask(turn, "_publish", sha256=sent.sha256, name=arguments["path"], title=arguments.get("title", ""))


async def fetch_artifact(turn: Turn, arguments: Json, granted: Json) -> Json:
    await fetch_file(turn, granted["sha256"], arguments["path"])
    return {**granted, "path": arguments["path"]}
