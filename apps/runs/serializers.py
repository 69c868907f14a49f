from typing import Any

import msgspec
from rest_framework import serializers

from apps.runs.models import Run


class FailureSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()


class RunSerializer(serializers.ModelSerializer[Run]):
    thread_id = serializers.UUIDField()
    engine = serializers.CharField()
    model = serializers.CharField(allow_null=True)
    failure = FailureSerializer(allow_null=True)
    url = serializers.CharField()

    class Meta:
        model = Run
        fields = [
            *("id", "thread_id", "position", "status", "waiting_on", "prompt", "engine", "model", "creator"),
            *("metadata", "result", "failure", "usage", "created_at", "started_at", "finished_at"),
            *("cancel_requested_at", "url", "pull_request_url"),
        ]

    def to_representation(self, instance: Run) -> dict[str, Any]:
        return describe(instance)


def describe(run: Run) -> dict[str, Any]:
    """Each field is an attribute. Asking DRF's fields for them would be a tenth of the cost of an accept."""
    return msgspec.to_builtins({name: getattr(run, name) for name in RunSerializer.Meta.fields})
