"""REST: tools, their tasks and their workers."""

from typing import Any

import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, permissions
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.viewsets import ScopedViewSet
from apps.commands.api import KEY_HEADER
from apps.core.filters import AnyOf
from apps.core.problems import invalid
from apps.core.rest import checked
from apps.core.router import router
from apps.core.text import UNSTORABLE
from apps.core.waiting import WaitQuery, long_poll
from apps.runs.models import Status
from apps.tools.definitions import ToolSerializer, define_tool, delete_tool
from apps.tools.models import Poller, Task, Tool
from apps.tools.serializers import TaskSerializer, WorkerSerializer, describe
from apps.tools.start import BatchRequest, TaskRequest, draft, drafts, start_tasks
from apps.tools.tasks import cancel_task, unpin_task


class HasKeyOrCookie(permissions.BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return request.auth is not None


class ToolViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    queryset = Tool.objects.all()
    serializer_class = ToolSerializer
    lookup_field = "name"
    lookup_value_regex = "[^/]+"

    def get_permissions(self) -> Any:
        """A worker's key may define its own tools, which `define_tool` checks."""
        return [HasKeyOrCookie()] if self.action == "update" else super().get_permissions()

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if UNSTORABLE.search(kwargs.get("name", "")):
            raise invalid("name", "Text may not hold NUL.")

    @extend_schema(responses={200: ToolSerializer, 201: ToolSerializer})
    def update(self, request: Request, name: str) -> Response:
        """What is left out goes back to its default, except for `requires_approval`."""
        # An empty file must not pass for `{}`, and wipe the schema.
        tool, created = define_tool(self.actor, name, request.data if request.stream else None)
        return Response(ToolSerializer(tool).data, status=201 if created else 200)

    def partial_update(self, request: Request, name: str) -> Response:
        tool, _ = define_tool(self.actor, self.get_object().name, request.data, partial=True)
        return Response(ToolSerializer(tool).data)

    def perform_destroy(self, tool: Tool) -> None:
        delete_tool(self.actor, tool)

    @extend_schema(request=TaskRequest, parameters=[KEY_HEADER], responses={201: TaskSerializer, 200: TaskSerializer})
    @action(detail=True, methods=["post"])
    def tasks(self, request: Request, name: str) -> Response:
        [started] = start_tasks([draft(self.actor, name, request.data, request.headers.get("Idempotency-Key"))])
        return Response(describe(started.task), status=201 if started.created else 200)

    @extend_schema(request=BatchRequest, parameters=[KEY_HEADER], responses={201: TaskSerializer(many=True)})
    @action(detail=True, methods=["post"], url_path="tasks/batch")
    def batch(self, request: Request, name: str) -> Response:
        """Start a task for each input, or none."""
        started = start_tasks(drafts(self.actor, name, request.data, request.headers.get("Idempotency-Key")))
        status = 201 if any(each.created for each in started) else 200
        return Response({"results": [describe(each.task) for each in started], "next": None}, status=status)


class TaskFilter(django_filters.FilterSet):
    status = AnyOf(choices=Status.choices)
    tool = django_filters.CharFilter("name")
    domain = django_filters.CharFilter()
    run_id = django_filters.UUIDFilter()
    in_run = django_filters.BooleanFilter("run_id", "isnull", exclude=True)
    stalled = django_filters.BooleanFilter("stall", "isnull", exclude=True)


class TaskViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = Task.objects.all()
    serializer_class = TaskSerializer
    filterset_class = TaskFilter

    @extend_schema(parameters=[WaitQuery])
    def retrieve(self, request: Request, pk: str) -> Response:
        task, seconds = self.get_object(), checked(WaitQuery, request.query_params)["wait"]
        if seconds and not task.ended:
            ended = Task.objects.filter(id=task.id).exclude(finished_at=None)
            task = long_poll(f"task:{task.id}", ended.first, seconds) or self.get_object()
        return Response(describe(task))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        return Response(describe(cancel_task(self.actor, self.get_object())))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def unpin(self, request: Request, pk: str) -> Response:
        """Let another worker take the tasks of a stateful run whose own worker is gone."""
        return Response(describe(unpin_task(self.actor, self.get_object())))


class WorkerViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = Poller.objects.all()
    serializer_class = WorkerSerializer


router.register("tools", ToolViewSet)
router.register("tasks", TaskViewSet)
router.register("workers", WorkerViewSet)
