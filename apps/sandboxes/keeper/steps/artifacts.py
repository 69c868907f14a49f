from apps.sandboxes.keeper.leaks import refuse_a_binary_secret
from apps.sandboxes.keeper.steps import Json, ask
from apps.sandboxes.keeper.transfer import Sent, fetch_file, send_file
from apps.sandboxes.keeper.turn import Turn


async def send_for_people(turn: Turn, path: str, max_bytes: int) -> Sent:
    await refuse_a_binary_secret(turn, path)
    return await send_file(turn, path, max_bytes=max_bytes, masked=True)


async def publish_artifact(turn: Turn, arguments: Json, granted: Json) -> Json:
    sent = await send_for_people(turn, arguments["path"], granted["max_bytes"])
    return await ask(turn, "_publish", sha256=sent.sha256, name=arguments["path"], title=arguments.get("title", ""))


async def fetch_artifact(turn: Turn, arguments: Json, granted: Json) -> Json:
    await fetch_file(turn, granted["sha256"], arguments["path"])
    return {**granted, "path": arguments["path"]}
