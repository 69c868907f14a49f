"""REST: the tree of runs below a run."""

from typing import Any

from rest_framework import serializers

from apps.commands.subresources import RunPartViewSet, register_run_part
from apps.core.rest import Pagination
from apps.runs.serializers import FailureSerializer
from apps.subagents.models import Child


class ChildSerializer(serializers.ModelSerializer[Child]):
    thread_id = serializers.UUIDField()
    depth = serializers.IntegerField()
    where = serializers.CharField()
    status = serializers.CharField(source="run.status")
    waiting_on = serializers.CharField(source="run.waiting_on", allow_null=True)
    failure = FailureSerializer(source="run.failure", allow_null=True)
    usage = serializers.DictField(source="run.usage")
    url = serializers.CharField(source="run.url")

    class Meta:
        model = Child
        fields = [
            *("id", "parent_id", "thread_id", "depth", "where", "title"),
            *("status", "waiting_on", "failure", "usage", "created_at", "url"),
        ]


class WholeTree(Pagination):
    ordering = "id"
    page_size = 500


class ChildViewSet(RunPartViewSet):
    """Every run below this one, oldest first. `parent_id` gives the tree."""

    queryset = Child.objects.select_related("run").defer("run__prompt", "run__result", "run__translator")
    serializer_class = ChildSerializer
    pagination_class = WholeTree

    def of_run(self, queryset: Any, run_id: Any) -> Any:
        return queryset.filter(lineage__contains=[run_id])


register_run_part("children", ChildViewSet)
