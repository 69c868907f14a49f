"""Gateway tools for children."""

from typing import Any

from django.conf import settings

from apps.artifacts.tools import ID
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.runs.models import Run
from apps.sandboxes.gateway import LATER, tool
from apps.sandboxes.grants import grant
from apps.sandboxes.models import GatewayCall
from apps.subagents import join
from apps.subagents.cascade import cancel_later
from apps.subagents.models import Child, Where
from apps.subagents.spawn import check_room, spawn

PROMPTS = {
    "type": "array",
    "items": {"type": "string", "minLength": 1},
    "minItems": 1,
    "description": "One for each child. A child sees nothing of this conversation, so say all that it needs.",
}
OPTIONS = {
    "where": {
        "type": "string",
        "enum": Where.values,
        "description": "own_thread (the default): at once, in parallel. this_thread: here, after this run ends.",
    },
    "workspace": {"type": "string", "enum": ["copy", "empty"], "description": "For own_thread. The default is copy."},
    "engine": {"type": "string", "description": "The default is this run's. With shell, each prompt is a command."},
    "model": {"type": "string"},
    "max_cost_usd": {"type": "number", "minimum": 0.001, "description": "For each child, out of this run's budget."},
}
IDS = {"ids": {"type": "array", "items": ID, "minItems": 1, "maxItems": 1000, "description": "The default is all."}}

grant(Child, "SELECT, INSERT")


@tool(
    "spawn_children",
    "Start child runs (subagents), each in a sandbox with its own copy of /workspace as it is now. It returns at once: "
    "call wait_for_children for their answers. Their changes stay in their copies, so ask them to publish_artifact "
    "any file or patch that you want, and get it with fetch_artifact.",
    {"prompts": PROMPTS},
    OPTIONS,
)
def allow_children(batch: Batch, run: Run, call: GatewayCall) -> Any:
    check_room(run, call.arguments)
    copied = call.arguments.get("where") != Where.THIS_THREAD and call.arguments.get("workspace") != "empty"
    return {"copy": copied, "max_bytes": settings.MAX_UPLOAD_BYTES}


@tool("_spawn", "Start children, from a copy that is stored.", {"prompts": PROMPTS, "copy": {}}, OPTIONS)
def _spawn(batch: Batch, run: Run, call: GatewayCall) -> Any:
    started = spawn(batch, run, call.id, call.arguments)
    crash_point("spawn.before_commit")
    return started


@tool("wait_for_children", "Wait until children have ended, and get their answers and artifacts.", {}, IDS)
def wait_for_children(batch: Batch, run: Run, call: GatewayCall) -> Any:
    join.awaited(run, call.arguments.get("ids"))
    join.settle_waits(batch, run)
    return LATER


@tool("list_children", "See how children stand, without waiting.", {}, IDS)
def list_children(batch: Batch, run: Run, call: GatewayCall) -> Any:
    return join.outcomes(join.chosen(run, call.arguments.get("ids")))


@tool("cancel_children", "Cancel children, and any that they started.", {}, IDS)
def cancel_children(batch: Batch, run: Run, call: GatewayCall) -> Any:
    ids = [str(child.id) for child in join.chosen(run, call.arguments.get("ids"))]
    cancel_later(batch, run, ids)
    return {"cancelling": ids}
