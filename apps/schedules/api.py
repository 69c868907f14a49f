"""REST: schedules."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.viewsets import ScopedViewSet
from apps.commands.api import KEY_HEADER
from apps.core.rest import checked
from apps.core.router import router
from apps.schedules import edit
from apps.schedules.fire import timing_of
from apps.schedules.models import Schedule
from apps.schedules.serializers import (
    FiringSerializer,
    PreviewQuery,
    PreviewSerializer,
    ScheduleSerializer,
    TimingSerializer,
    preview,
)
from apps.schedules.timing import Timing


class ScheduleViewSet(
    mixins.ListModelMixin,
    mixins.CreateModelMixin,
    mixins.RetrieveModelMixin,
    mixins.UpdateModelMixin,
    mixins.DestroyModelMixin,
    ScopedViewSet,
):
    queryset = Schedule.objects.select_related("member__user")
    serializer_class = ScheduleSerializer

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = edit.create(self.actor, **serializer.validated_data)

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = edit.change(self.actor, serializer.instance, **serializer.validated_data)

    def perform_destroy(self, schedule: Schedule) -> None:
        edit.delete(self.actor, schedule)

    @extend_schema(parameters=[PreviewQuery], responses=PreviewSerializer)
    @action(detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        return Response(preview(timing_of(self.get_object()), **checked(PreviewQuery, request.query_params)))

    @extend_schema(
        operation_id="schedules_preview_unsaved",
        parameters=[PreviewQuery],
        request=TimingSerializer,
        responses=PreviewSerializer,
    )
    @action(detail=False, methods=["post"], url_path="preview")
    def preview_unsaved(self, request: Request) -> Response:
        timing = Timing(**{"timezone": "UTC", **checked(TimingSerializer, request.data)})
        return Response(preview(timing, **checked(PreviewQuery, request.query_params)))

    @extend_schema(request=None, parameters=[KEY_HEADER], responses={201: FiringSerializer, 200: FiringSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, pk: str) -> Response:
        firing, created = edit.run_now(self.actor, self.get_object(), request.headers.get("Idempotency-Key"))
        return Response(FiringSerializer(firing).data, status=201 if created else 200)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        return Response(ScheduleSerializer(edit.change(self.actor, self.get_object(), enabled=False)).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        return Response(ScheduleSerializer(edit.change(self.actor, self.get_object(), enabled=True)).data)

    @extend_schema(responses=FiringSerializer(many=True))
    @action(detail=True)
    def history(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(self.get_object().firings.all())
        return self.get_paginated_response(FiringSerializer(page, many=True).data)


router.register("schedules", ScheduleViewSet)
