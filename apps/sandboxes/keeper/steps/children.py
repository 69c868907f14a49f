from apps.engines import inside
from apps.sandboxes.keeper.refusal import Refusal
from apps.sandboxes.keeper.steps import Json, ask
from apps.sandboxes.keeper.transfer import send_folder
from apps.sandboxes.keeper.turn import Turn


async def spawn_children(turn: Turn, arguments: Json, granted: Json) -> Json:
    try:
        sent = await send_folder(turn, inside.WORKSPACE, max_bytes=granted["max_bytes"]) if granted["copy"] else None
    except Refusal as refusal:
        raise Refusal(refusal.code, f'{refusal} Children can do without a copy: "workspace": "empty".') from None
    return await ask(turn, "_spawn", **arguments, copy=sent and sent.sha256)
