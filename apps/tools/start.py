"""Starting a task by REST."""

import time
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import IntegrityError
from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.accounts.models import Role
from apps.commands.accept import MAX_KEY_LENGTH
from apps.core import sql
from apps.core.batch import Batch, open_batch
from apps.core.problems import Problem, invalid, not_found
from apps.core.rest import Strict, checked
from apps.core.schemas import check_input
from apps.core.text import UNSTORABLE
from apps.runs.models import Status
from apps.tools import tasks
from apps.tools.definitions import find_tool
from apps.tools.models import MAX_LABEL, Task

RECOUNT_SECONDS = 5
MAX_BATCH = 1000
_KNOWN_KEYS = f"""
    SELECT task.* FROM json_to_recordset($1) asked(organization_id uuid, key text), LATERAL (
        SELECT {sql.columns(Task)} FROM tools_task
        WHERE organization_id = asked.organization_id AND key = asked.key AND key <> '' LIMIT 1
    ) task
"""
#: For each organization: its queued tasks when last counted, with those that this process has added since.
_queued: dict[UUID, tuple[int, float]] = {}


class TaskRequest(Strict):
    input = serializers.DictField(required=False)
    domain = serializers.CharField(max_length=MAX_LABEL, required=False, allow_null=True, allow_blank=True)


class BatchRequest(Strict):
    inputs = serializers.ListField(child=serializers.DictField(), max_length=MAX_BATCH)
    domain = serializers.CharField(max_length=MAX_LABEL, required=False, allow_null=True, allow_blank=True)


@dataclass(frozen=True, slots=True)
class Started:
    task: Task
    created: bool


_shared = cache(TaskRequest)


def draft(actor: Actor, name: str, data: Any, key: str | None) -> Task:
    """Check all that can be checked without the database."""
    actor.require(Role.MEMBER)
    if key is not None and (not 0 < len(key) <= MAX_KEY_LENGTH or UNSTORABLE.search(key)):
        raise invalid("Idempotency-Key", f"A key has 1 to {MAX_KEY_LENGTH} characters of text.")
    asked = data if _is_plain(data) else _shared().run_validation({} if data is None else data)
    request = {"input": asked.get("input", {}), "domain": asked.get("domain") or "", "key": key or ""}
    return sql.build(Task, organization_id=actor.organization_id, name=name, creator=actor.name, **request)


def _is_plain(data: Any) -> bool:
    """Whether the serializer would pass it unchanged. Asking that costs as much as storing the task."""
    known = isinstance(data, dict) and data.keys() <= {"input", "domain"}
    return known and isinstance(data.get("input", {}), dict) and data.get("domain") is None


def drafts(actor: Actor, name: str, data: Any, key: str | None) -> list[Task]:
    """For a batch. Each task's key is the request's, with its place in the list."""
    asked = checked(BatchRequest, data)
    return [
        draft(actor, name, {"input": each, "domain": asked.get("domain")}, key and f"{key}#{number}")
        for number, each in enumerate(asked["inputs"])
    ]


def start_tasks(asked: list[Task]) -> list[Started]:
    """All of them or none, in a transaction of their own."""

    def together() -> list[Started]:
        with open_batch() as batch:
            started = []
            for number, answer in enumerate(start_many(batch, asked)):
                if isinstance(answer, Problem):
                    place = f"Task {number} of the batch: " if len(asked) > 1 else ""
                    raise Problem(answer.status, answer.code, place + answer.detail, **answer.extra)
                started.append(answer)
            return started

    try:
        return together()
    except IntegrityError:  # Another process has just used this key, so this is now a replay.
        return together()


def start_many(batch: Batch, asked: list[Task]) -> list[Started | Problem]:
    keys = [{"organization_id": each.organization_id, "key": each.key} for each in asked if each.key]
    found = sql.fetch_models(Task, _KNOWN_KEYS, msgspec.json.encode(keys).decode()) if keys else []
    known = {(task.organization_id, task.key): task for task in found}
    answers: list[Started | Problem] = []
    for each in asked:
        try:
            earlier = known.get((each.organization_id, each.key)) if each.key else None
            answers.append(_replay(earlier, each) if earlier else _start(batch, each))
            known.setdefault((each.organization_id, each.key), each)
        except Problem as problem:
            answers.append(problem)
    return answers


def _replay(earlier: Task, asked: Task) -> Started:
    if (earlier.name, earlier.domain, earlier.input) != (asked.name, asked.domain, asked.input):
        raise Problem(409, "idempotency_key_reused", "This idempotency key was used for a different task.")
    return Started(earlier, created=False)


def _start(batch: Batch, task: Task) -> Started:
    if not (tool := find_tool(batch, task.organization_id, task.name)):
        raise not_found(f"tool: {task.name}")
    check_input(tool.input_schema, task.input)
    take_place(batch, task.organization_id)
    tasks.create(batch, task)
    return Started(task, created=True)


def take_place(batch: Batch, organization_id: UUID) -> None:
    count, counted_at = _queued.get(organization_id, (0, 0.0))
    if count >= settings.MAX_QUEUED_TASKS or time.monotonic() - counted_at > RECOUNT_SECONDS:
        batch.flush()
        count = Task.objects.filter(organization_id=organization_id, status=Status.QUEUED).count()
        counted_at = time.monotonic()
    if count >= settings.MAX_QUEUED_TASKS:
        detail = f"The organization has {count:,} tasks waiting, which is USEAGENT_MAX_QUEUED_TASKS."
        raise Problem(429, "queue_full", detail)
    _queued[organization_id] = (count + 1, counted_at)
