"""Gateway tools for memory."""

from typing import Any

from apps.artifacts.tools import ID
from apps.core.batch import Batch
from apps.core.problems import not_found
from apps.core.text import clip
from apps.memory import store
from apps.memory.models import MAX_LENGTH, Memory, Scope
from apps.memory.search import QUERY_LENGTH, contained, search
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes.gateway import tool
from apps.sandboxes.grants import grant
from apps.sandboxes.models import GatewayCall

RECALLED, REMEMBERED, FORGOTTEN = "memory.recalled", "memory.remembered", "memory.forgotten"
SCOPE = {"type": "string", "enum": Scope.values}
TEXT_IN_EVENT = 500

grant(Memory, "SELECT, INSERT, DELETE")


def described(memory: Memory, length: int = MAX_LENGTH) -> dict[str, Any]:
    return {"id": str(memory.id), "text": clip(memory.text, length), "scope": memory.scope}


@tool(
    "remember",
    "Keep one fact or preference for later runs. Write it so that it stands alone. A personal memory (the default) "
    "is for this user's runs, and an organization one is for everybody's.",
    {"text": {"type": "string", "minLength": 1, "maxLength": MAX_LENGTH}},
    {"scope": SCOPE},
)
def remember(batch: Batch, run: Run, call: GatewayCall) -> Any:
    scope = call.arguments.get("scope", Scope.PERSONAL)
    with contained():
        memory, _ = store.remember(run, call.arguments["text"], scope, creator=run.creator, run_id=run.id)
    state.emit(batch, run, REMEMBERED, described(memory, TEXT_IN_EVENT))
    return described(memory)


@tool(
    "recall",
    "Search what earlier runs and people have remembered, by keywords. The best matches come first.",
    {"query": {"type": "string", "minLength": 1, "maxLength": QUERY_LENGTH}},
    {"scope": SCOPE, "limit": {"type": "integer", "minimum": 1, "maximum": 50}},
)
def recall(batch: Batch, run: Run, call: GatewayCall) -> Any:
    query = call.arguments["query"]
    found = search(run, query, int(call.arguments.get("limit", 10)), call.arguments.get("scope"))
    state.emit(batch, run, RECALLED, {"query": query, "memories": [described(each, TEXT_IN_EVENT) for each in found]})
    return {"memories": [described(each) for each in found]}


@tool("forget", "Delete a memory that is wrong or out of date, by the id that recall gave.", {"id": ID})
def forget(batch: Batch, run: Run, call: GatewayCall) -> Any:
    with contained():
        if not (memory := store.visible(run).filter(id=call.arguments["id"]).first()):
            raise not_found("memory")
        forgotten = {"id": str(memory.id)}
        memory.delete()
    state.emit(batch, run, FORGOTTEN, forgotten)
    return forgotten
