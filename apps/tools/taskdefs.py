"""Conductor's task definitions, as tools."""

from typing import Any

from django.db import transaction

from apps.accounts.actors import Actor
from apps.core.problems import invalid
from apps.tools.definitions import define_tool
from apps.tools.models import Tool

OURS = {"description": "description", "retryCount": "retry_count", "retryDelaySeconds": "retry_delay_seconds"}
#: For these, Conductor's 0 means that nothing is set.
UNLESS_ZERO = {
    "timeoutSeconds": "timeout_seconds",
    "responseTimeoutSeconds": "response_timeout_seconds",
    "pollTimeoutSeconds": "poll_timeout_seconds",
    "totalTimeoutSeconds": "total_timeout_seconds",
    "maxRetryDelaySeconds": "max_retry_delay_seconds",
    "concurrentExecLimit": "concurrency_limit",
    "rateLimitPerFrequency": "rate_limit",
    "rateLimitFrequencyInSeconds": "rate_period_seconds",
}


@transaction.atomic
def store_taskdefs(actor: Actor, sent: Any, *, change: bool) -> None:
    """Only what a definition says is changed: a worker often sends a bare name, which must not wipe the schema."""
    for each in sent if isinstance(sent, list) else [sent]:
        if not isinstance(each, dict) or not isinstance(each.get("name"), str):
            raise invalid("name", "A task definition is an object with a name.")
        if change or not Tool.objects.filter(organization_id=actor.organization_id, name=each["name"]).exists():
            define_tool(actor, each["name"], _options(each), partial=True)


def _options(taskdef: dict[str, Any]) -> dict[str, Any]:
    options = {ours: taskdef[theirs] for theirs, ours in OURS.items() if taskdef.get(theirs) is not None}
    options |= {ours: taskdef[theirs] for theirs, ours in UNLESS_ZERO.items() if taskdef.get(theirs)}
    if logic := taskdef.get("retryLogic"):
        options["retry_policy"] = str(logic)
    match taskdef:
        case {"inputSchema": {"data": dict(schema)}}:
            options["input_schema"] = schema
    return options
