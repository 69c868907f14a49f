from typing import Any

from rest_framework import serializers

from apps.runs.models import Status
from apps.runs.serializers import FailureSerializer
from apps.tools.models import Poller, Task


class AttemptSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    idempotency_key = serializers.UUIDField(help_text="The task's id, and so the same for every attempt.")
    status = serializers.CharField(help_text="running, waiting, completed, failed, timed_out or cancelled.")
    worker = serializers.CharField()
    started_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)
    failure = FailureSerializer(allow_null=True)
    log = serializers.CharField(allow_null=True, help_text="The end of what a failing worker logged.")


class StallSerializer(serializers.Serializer[Any]):
    message = serializers.CharField()
    last_poller = serializers.CharField(allow_null=True)
    since = serializers.DateTimeField()


ATTEMPT_FIELDS = list(AttemptSerializer().fields)


class TaskSerializer(serializers.Serializer[Task]):
    """The fields describe it for OpenAPI. `describe` writes it, as a serializer would halve the rate of starts."""

    id = serializers.UUIDField()
    tool = serializers.CharField()
    domain = serializers.CharField(allow_null=True)
    run_id = serializers.UUIDField(allow_null=True)
    creator = serializers.CharField()
    status = serializers.CharField(help_text=", ".join(Status.values))
    stalled = serializers.BooleanField()
    stall = StallSerializer(allow_null=True)
    pinned_to = serializers.CharField(allow_null=True)
    input = serializers.DictField()
    output = serializers.JSONField(allow_null=True)
    failure = FailureSerializer(allow_null=True)
    attempts = AttemptSerializer(many=True)
    created_at = serializers.DateTimeField()
    ready_at = serializers.DateTimeField(allow_null=True, help_text="When a worker may next take it.")
    finished_at = serializers.DateTimeField(allow_null=True)

    def to_representation(self, instance: Task) -> dict[str, Any]:
        return describe(instance)


def describe(task: Task) -> dict[str, Any]:
    same = ("id", "run_id", "creator", "status", "stall", "input", "output", "failure")
    return {
        **{name: getattr(task, name) for name in (*same, "created_at", "ready_at", "finished_at")},
        "tool": task.name,
        "domain": task.domain or None,
        "stalled": bool(task.stall),
        "pinned_to": task.pinned_to or None,
        "attempts": [
            {name: attempt.get(name) for name in ATTEMPT_FIELDS} | {"idempotency_key": task.id}
            for attempt in task.attempts
        ],
    }


class WorkerSerializer(serializers.ModelSerializer[Poller]):
    tool = serializers.CharField(source="name")

    class Meta:
        model = Poller
        fields = ["worker", "tool", "domain", "seen_at"]
