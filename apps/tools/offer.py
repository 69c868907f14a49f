"""Offers an organization's tools to its runs. Each gateway call becomes one task."""

import json
from collections.abc import Iterator

from rest_framework import serializers

from apps.approvals import decide
from apps.approvals.models import Approval
from apps.commands.requests import add_field
from apps.core import sql
from apps.core.batch import Batch
from apps.runs.finalize import run_finished
from apps.runs.models import Run, Status
from apps.sandboxes import gateway
from apps.sandboxes.grants import grant
from apps.sandboxes.models import GatewayCall
from apps.tools import locks, tasks
from apps.tools.models import MAX_LABEL, Task, Tool
from apps.tools.start import take_place

_OFFERED = f"SELECT {sql.columns(Tool)} FROM tools_tool WHERE organization_id = $1"

grant(Tool, "SELECT")
grant(Task, "SELECT, INSERT, UPDATE")

add_field(
    "domain",
    serializers.CharField(
        max_length=MAX_LABEL,
        required=False,
        allow_blank=True,
        help_text="Its tool calls go only to workers that poll in this domain.",
    ),
)
add_field(
    "stateful",
    serializers.BooleanField(
        required=False,
        help_text="The worker process that takes its first task takes them all. The default is true with a domain.",
    ),
)


@gateway.more_tools
def offer_tools(run: Run) -> Iterator[gateway.Tool]:
    for tool in sql.fetch_models(Tool, _OFFERED, run.organization_id):
        yield gateway.Tool(tool.name, tool.description, tool.input_schema, _start)


def _start(batch: Batch, run: Run, call: GatewayCall) -> object:
    take_place(batch, run.organization_id)
    task = Task(
        organization_id=run.organization_id,
        name=call.name,
        domain=run.settings.get("domain", ""),
        creator=run.creator,
        input=call.arguments,
        thread_id=run.thread_id,
        run_id=run.id,
        call_id=call.id,
    )
    gated = tasks.tool_of(batch, task).requires_approval
    tasks.create(batch, task, ready=not gated)
    if gated:
        detail = json.dumps(task.input, indent=2, ensure_ascii=False)
        about = {"title": f"Call {task.name}", "subject": f"tool:{task.name}", "detail": detail}
        decide.request(batch, run, **about, payload={"task_id": str(task.id)})
    return gateway.LATER


@decide.approval_resolved
def release_or_refuse(batch: Batch, run: Run, approval: Approval) -> None:
    if run.ended or "task_id" not in approval.payload:
        return
    task = locks.lock_task(batch, approval.payload["task_id"], run.thread_id)
    if approval.decision != "allow":
        tasks.finish(batch, task, Status.CANCELLED, cause=tasks.failure("denied", "The call was not approved."))
    elif not task.ended:
        tasks.release(batch, task)


@run_finished
def cancel_open_tasks(batch: Batch, run: Run) -> None:
    if run.translator.get("open_tasks"):
        for task in locks.open_tasks_of(batch, run):
            tasks.finish(batch, task, Status.CANCELLED, cause=tasks.failure("run_ended", "Its run has ended."))
