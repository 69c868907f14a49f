"""Tools that the backend offers to sandboxes.

A call is a frame, so it is stored once however often it is sent. Its tool runs in the transaction that marks it
performed, under a restricted role, and its answer is an instruction until the keeper reports having it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import InterfaceError, OperationalError

from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.hooks import Hook
from apps.core.problems import Problem, as_problem
from apps.core.schemas import check_input
from apps.core.text import clip
from apps.engines.translate import Frame
from apps.runs import state
from apps.runs.finalize import run_finished
from apps.runs.ingest import on_frame
from apps.runs.models import Run
from apps.sandboxes.grants import restricted
from apps.sandboxes.models import GatewayCall

#: A handler returns this when the result is not ready. Something must then call `answer` later.
LATER = object()
#: Gets the locked run and the call. It returns a JSON result or `LATER`, or raises a `Problem` for the agent.
Handler = Callable[[Batch, Run, GatewayCall], Any]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    handler: Handler


BUILT_IN: dict[str, Tool] = {}
#: Further tools for a run, such as its organization's own.
more_tools: Hook[Callable[[Run], Iterable[Tool]]] = Hook()


def tool(name: str, description: str, required: dict[str, Any], optional: dict[str, Any] | None = None) -> Any:
    """Register a handler, with the JSON Schema of each argument. A name that starts with `_` is the keeper's."""
    properties = required | (optional or {})
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }

    def register(handler: Handler) -> Handler:
        BUILT_IN[name] = Tool(name, description, schema, handler)
        return handler

    return register


def _tools(run: Run) -> dict[str, Tool]:
    return {each.name: each for find in more_tools for each in find(run)} | BUILT_IN


def catalog(run: Run) -> list[dict[str, Any]]:
    offered = (each for name, each in sorted(_tools(run).items()) if not name.startswith("_"))
    return [{"name": each.name, "description": each.description, "inputSchema": each.schema} for each in offered]


@tool("_list", "The catalog.", {})
def _list(batch: Batch, run: Run, call: GatewayCall) -> Any:
    return catalog(run)


def answer(batch: Batch, run: Run, call_id: UUID, *, result: Any = None, error: Problem | None = None) -> None:
    """Answer a call of a locked run. The first answer stands."""
    said = {"error": {"code": error.code, "message": error.detail}} if error else {"result": result}
    if GatewayCall.objects.filter(id=call_id, answer__isnull=True).update(answer=said, performed=True):
        batch.wake(f"sandbox:{run.sandbox_id}")


def answers(run: Run) -> list[dict[str, Any]]:
    """Perform the run's new calls, and return every answer that its keeper may not have."""
    if not run.translator.get("calls"):
        return []
    calls = GatewayCall.objects.filter(run_id=run.id).order_by("number")
    for call in calls.filter(performed=False):
        try:
            _perform(run, call)
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            with open_batch() as batch:
                answer(batch, state.lock_run(batch, run), call.id, error=as_problem(error))
    return [dict(found) for found in calls.filter(answer__isnull=False).values("number", "answer")]


def _perform(run: Run, call: GatewayCall) -> None:
    with open_batch() as batch:
        run = state.lock_run(batch, run)
        if run.ended or not GatewayCall.objects.filter(id=call.id, performed=False).update(performed=True):
            return
        if not (found := BUILT_IN.get(call.name) or _tools(run).get(call.name)):
            known = ", ".join(each["name"] for each in catalog(run))
            raise Problem(404, "unknown_tool", f"There is no tool named {clip(call.name, 100)!r}. There are: {known}.")
        check_input(found.schema, call.arguments)
        with restricted():
            result = found.handler(batch, run, call)
            batch.flush()
        if result is not LATER:
            answer(batch, run, call.id, result=result)
        crash_point("gateway.before_commit")


@on_frame["call"]
def _store_call(batch: Batch, run: Run, frame: Frame) -> None:
    run.translator["calls"] = True
    batch.insert(GatewayCall(run_id=run.id, number=frame["number"], name=frame["name"], arguments=frame["arguments"]))
    batch.wake(f"sandbox:{run.sandbox_id}")


@on_frame["answered"]
def _forget_call(batch: Batch, run: Run, frame: Frame) -> None:
    GatewayCall.objects.filter(run_id=run.id, number=frame["number"]).delete()


@run_finished
def _forget_calls(batch: Batch, run: Run) -> None:
    if run.translator.get("calls"):
        batch.flush()
        GatewayCall.objects.filter(run_id=run.id).delete()
