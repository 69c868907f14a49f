"""Lists under `/runs/{id}/`, for later apps."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.generics import get_object_or_404

from apps.accounts.viewsets import ScopedViewSet
from apps.core.router import router
from apps.runs.models import Run


@extend_schema(parameters=[OpenApiParameter("run_id", {"type": "string", "format": "uuid"}, "path")])
class RunPartViewSet(mixins.ListModelMixin, ScopedViewSet):
    def of_run(self, queryset: Any, run_id: Any) -> Any:
        return queryset.filter(run_id=run_id)

    def filter_queryset(self, queryset: Any) -> Any:
        runs = Run.objects.filter(organization_id=self.actor.organization_id).only("id")
        return self.of_run(queryset, get_object_or_404(runs, id=self.kwargs["run_id"]).id)


def register_run_part(name: str, view: type[RunPartViewSet]) -> None:
    router.register(f"runs/(?P<run_id>{view.lookup_value_regex})/{name}", view, basename=f"run-{name}")
