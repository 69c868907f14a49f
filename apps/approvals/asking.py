"""A run's `approvals` policy, and how its engine's requests for permission become approvals."""

from typing import Any
from uuid import UUID

from rest_framework import serializers

from apps.approvals import decide
from apps.approvals.models import Approval
from apps.commands.requests import add_field
from apps.core.batch import Batch
from apps.runs.models import Run
from apps.sandboxes import gateway
from apps.sandboxes.grants import grant
from apps.sandboxes.instructions import prompt_part
from apps.sandboxes.models import GatewayCall

TEXT = {"type": "string"}
HELP = "What to do when the engine asks for permission. The default is auto, which allows it."

add_field("approvals", serializers.ChoiceField(["auto", "ask", "deny"], required=False, help_text=HELP))
grant(Approval, "SELECT, INSERT, UPDATE")


@prompt_part
def name_the_policy(run: Run, prompt: dict[str, Any]) -> None:
    if (policy := run.settings.get("approvals", "auto")) != "auto":
        prompt["features"]["approvals"] = policy


@gateway.tool("_approve", "Ask for permission.", {"title": TEXT, "subject": TEXT, "detail": TEXT, "tool_id": TEXT})
def ask(batch: Batch, run: Run, call: GatewayCall) -> Any:
    decide.request(batch, run, payload={"permits_call": str(call.id)}, **call.arguments)
    return gateway.LATER


@decide.approval_resolved
def tell_the_keeper(batch: Batch, run: Run, approval: Approval) -> None:
    if call_id := approval.payload.get("permits_call"):
        gateway.answer(batch, run, UUID(call_id), result=approval.decision)
