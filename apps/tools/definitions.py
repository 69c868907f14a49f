"""Defining tools, and who may serve them."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

import msgspec
from django.db import transaction
from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.models import Organization, Role
from apps.core import sql
from apps.core.batch import Batch
from apps.core.problems import Problem, invalid
from apps.core.rest import StrictModel, checked
from apps.core.text import clip
from apps.runs.models import OPEN
from apps.sandboxes.gateway import BUILT_IN
from apps.tools.models import Task, Tool

MAX_TOOLS = 500
MAX_SCHEMA_BYTES = 64 * 1024
OPTIONS = [field.name for field in Tool._meta.fields if field.name not in ("id", "created_at", "organization", "name")]
_BY_NAME = f"SELECT {sql.columns(Tool)} FROM tools_tool WHERE organization_id = $1 AND name = $2"


class ToolSerializer(StrictModel):
    class Meta:
        model = Tool
        fields = ["name", *OPTIONS]
        extra_kwargs = {"name": {"required": False}}

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(policy := data.get("retry_policy"), str):
            data = {**data, "retry_policy": "_".join(policy.lower().replace("-", " ").split())}
        return super().to_internal_value(data)

    def validate_name(self, name: str) -> str:
        if name in BUILT_IN:
            raise serializers.ValidationError("A built-in tool has this name.")
        return name

    def validate_input_schema(self, schema: Any) -> dict[str, Any]:
        import jsonschema  # Only here, so that no process pays for it as it starts.
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise serializers.ValidationError('It must be a JSON Schema whose type is "object".')
        if len(msgspec.json.encode(schema)) > MAX_SCHEMA_BYTES:
            raise serializers.ValidationError(f"At most {MAX_SCHEMA_BYTES:,} bytes of JSON.")
        try:
            kind = jsonschema.validators.validator_for(schema)
            kind.check_schema(schema)
            validator = kind(schema, registry=Registry())
            for reference in set(_references(schema)):  # Trying each finds those that lead nowhere, or in a circle.
                list(validator.evolve(schema={"$ref": reference}).iter_errors({}))
        except RecursionError:
            raise serializers.ValidationError("It refers to itself without end.") from None
        except jsonschema.SchemaError as error:
            raise serializers.ValidationError(f"At {error.json_path}: {error.message}") from None
        except Unresolvable as error:
            raise serializers.ValidationError(f"The $ref {error.ref!r} is not within this schema.") from None
        except (AttributeError, TypeError, ValueError):
            raise serializers.ValidationError("Its $schema, $id or a $ref is malformed.") from None
        return {**schema, "type": "object"}


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value["$ref"]
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(inner)


def require_worker(actor: Actor, name: str) -> None:
    """A key whose scopes are `tools:NAME` or `tools:*` may define and serve those tools, and do nothing else."""
    if not (actor.has(Role.MEMBER) and {f"tools:{name}", "tools:*"} & set(actor.scopes)):
        actor.require(Role.MEMBER)


def find_tool(batch: Batch, organization_id: UUID, name: str) -> Tool | None:
    def load() -> Tool | None:
        return next(iter(sql.fetch_models(Tool, _BY_NAME, organization_id, name)), None)

    return batch.memo(("tool", organization_id, name), load)


@transaction.atomic
def define_tool(actor: Actor, name: str, data: Any, *, partial: bool = False) -> tuple[Tool, bool]:
    """The tool, and whether it is new. Unless `partial`, what is left out goes back to its default."""
    require_worker(actor, name)
    if not isinstance(data, dict):
        raise Problem(400, "invalid", "The body must be a JSON object.")
    if data.get("name", name) != name:
        raise invalid("name", f"It differs from {clip(name, 60)!r} in the path.")
    given = checked(ToolSerializer, {**data, "name": name})
    # Workers that start together define the same tool at once.
    Organization.objects.select_for_update(no_key=True).get(id=actor.organization_id)
    tools, blank = Tool.objects.filter(organization_id=actor.organization_id), Tool()
    tool = tools.filter(name=name).first() or Tool(organization_id=actor.organization_id, name=name)
    if (created := tool._state.adding) and tools.count() >= MAX_TOOLS:
        raise Problem(429, "too_many_tools", f"An organization may have {MAX_TOOLS} tools.")
    # A worker that restarts must not lift an approval that an owner has asked for.
    reset = {} if partial else {each: getattr(blank, each) for each in OPTIONS if each != "requires_approval"}
    changes = {each: value for each, value in (reset | given).items() if value != getattr(tool, each)}
    if changes.get("requires_approval") is False:
        actor.require(Role.OWNER)
    if changes or created:
        vars(tool).update(changes)
        tool.save()
        audit(actor, "tool.created" if created else "tool.changed", tool, fields=sorted(changes))
    return tool, created


@transaction.atomic
def delete_tool(actor: Actor, tool: Tool) -> None:
    """Its finished tasks stay."""
    actor.require(Role.OWNER if tool.requires_approval else Role.MEMBER)
    tasks = Task.objects.filter(organization_id=tool.organization_id, name=tool.name)
    if any(tasks.filter(status=status).exists() for status in OPEN):
        raise Problem(409, "tool_in_use", "The tool has tasks that have not ended. Cancel them first.")
    audit(actor, "tool.deleted", tool)
    tool.delete()
