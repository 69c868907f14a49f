"""REST: sandboxes, and who holds each."""

from typing import Any

import django_filters
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import JSONObject
from rest_framework import mixins, serializers

from apps.accounts.viewsets import ScopedViewSet
from apps.core.filters import AnyOf
from apps.core.router import router
from apps.runs.models import Run, Status
from apps.sandboxes.models import STANDING, Sandbox, State


class HolderSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    creator = serializers.CharField()
    waiting_on = serializers.CharField(allow_null=True)
    started_at = serializers.DateTimeField()


class SandboxSerializer(serializers.ModelSerializer[Sandbox]):
    thread_id = serializers.UUIDField()
    title = serializers.CharField(source="thread.title")
    creator = serializers.CharField(source="thread.creator")
    active_at = serializers.DateTimeField(source="thread.active_at", help_text="When a run last came or ended.")
    run = HolderSerializer(allow_null=True, help_text="The run in flight. An idle sandbox has none.")

    class Meta:
        model = Sandbox
        fields = [
            *("id", "thread_id", "title", "creator", "state", "machine", "reason", "run"),
            *("created_at", "active_at", "unanswered_since", "ended_at"),
        ]


class SandboxFilter(django_filters.FilterSet):
    state = AnyOf(choices=State.choices, help_text="By default, all but `ended`.")
    thread_id = django_filters.UUIDFilter()

    def filter_queryset(self, sandboxes: QuerySet[Sandbox]) -> QuerySet[Sandbox]:
        return super().filter_queryset(sandboxes if self.data.get("state") else sandboxes.filter(state__in=STANDING))


_in_flight = Run.objects.filter(thread_id=OuterRef("thread_id"), status=Status.RUNNING, sandbox_id=OuterRef("id"))
_holder = _in_flight.values(json=JSONObject(**{str(name): name for name in HolderSerializer().fields}))


class SandboxViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = Sandbox.objects.select_related("thread").annotate(run=Subquery(_holder))
    serializer_class = SandboxSerializer
    filterset_class = SandboxFilter


router.register("sandboxes", SandboxViewSet)
