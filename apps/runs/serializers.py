from typing import Any

from rest_framework import serializers

from apps.events.snapshot import thread_url
from apps.runs.models import Run


class FailureSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()


class RunSerializer(serializers.ModelSerializer[Run]):
    thread_id = serializers.UUIDField()
    engine = serializers.CharField(source="settings.engine")
    model = serializers.CharField(source="settings.model", allow_null=True)
    failure = FailureSerializer(allow_null=True)
    url = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields = [
            *("id", "thread_id", "position", "status", "waiting_on", "prompt", "engine", "model", "creator"),
            *("metadata", "result", "failure", "usage", "created_at", "started_at", "finished_at"),
            *("cancel_requested_at", "url", "pull_request_url"),
        ]

    def get_url(self, run: Run) -> str:
        return f"{thread_url(run.thread_id)}#{run.id}"


#: One shared instance, because building a serializer's fields takes ten times as long as using them.
describe = RunSerializer().to_representation
