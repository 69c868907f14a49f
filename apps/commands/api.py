"""REST: runs."""

import json
from typing import Any

import msgspec
from django.http import HttpResponse
from django_filters.utils import translate_validation
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.accounts.viewsets import ScopedViewSet
from apps.commands.accept import accept_run_command
from apps.commands.cancel import cancel_run, cancel_runs
from apps.commands.filters import RunFilter
from apps.commands.requests import RunRequest
from apps.commands.retry import retry_run
from apps.core.filters import PAGING, refuse_unknown
from apps.core.problems import Problem
from apps.core.rest import checked
from apps.core.router import router
from apps.core.waiting import WaitQuery, long_poll
from apps.engines.translate import read_frame
from apps.events.api import PAGE_BYTES, EventsQuery
from apps.runs.frames import frames_after
from apps.runs.models import OPEN, Run
from apps.runs.serializers import RunSerializer, describe

KEY_HEADER = OpenApiParameter(
    "Idempotency-Key",
    location="header",
    description="Sending the same request with it again gives the same run.",
)
FRAME = inline_serializer("Frame", {"number": serializers.IntegerField(), "frame": serializers.DictField()}, many=True)
COUNT = inline_serializer("Cancelled", {"cancelled": serializers.IntegerField()})


class RunViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = Run.objects.all()
    serializer_class = RunSerializer
    filterset_class = RunFilter

    @extend_schema(request=RunRequest, parameters=[KEY_HEADER], responses={201: RunSerializer, 200: RunSerializer})
    def create(self, request: Request) -> Response:
        key = request.headers.get("Idempotency-Key")
        accepted = accept_run_command(self.actor, request.data, source="api", key=key)
        return Response(describe(accepted.run), status=201 if accepted.created else 200)

    @extend_schema(parameters=[WaitQuery])
    def retrieve(self, request: Request, pk: str) -> Response:
        run, seconds = self.get_object(), checked(WaitQuery, request.query_params)["wait"]
        if seconds and not run.ended:
            ended = Run.objects.filter(id=run.id).exclude(status__in=OPEN)
            run = long_poll(f"run:{run.id}", ended.first, seconds) or self.get_object()
        return Response(describe(run))

    @extend_schema(request=None, responses={202: RunSerializer, 200: RunSerializer})
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        run, was_open = cancel_run(self.actor, self.get_object())
        return Response(describe(run), status=202 if was_open else 200)

    @extend_schema(operation_id="runs_cancel_many", request=None, filters=True, responses={202: COUNT})
    @action(detail=False, methods=["post"], url_path="cancel")
    def cancel_many(self, request: Request) -> Response:
        """Takes the list's filters, in the query or as a JSON body. It needs at least one."""
        if not isinstance(request.data, dict):
            raise Problem(400, "invalid", "The body must be a JSON object of filters.")
        body = {name: _as_query(value) for name, value in request.data.items()}
        asked = {**request.query_params.dict(), **body}
        if not asked or not all(asked.values()) or asked.keys() & PAGING:
            raise Problem(400, "invalid", "Say which runs to cancel. For all, use status=queued,running.")
        chosen = RunFilter(asked, self.get_queryset())
        refuse_unknown(asked, chosen)
        if not chosen.is_valid():
            raise translate_validation(chosen.errors)
        return Response({"cancelled": cancel_runs(self.actor, chosen.qs)}, status=202)

    @extend_schema(request=None, responses={201: RunSerializer, 200: RunSerializer})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        accepted = retry_run(self.actor, self.get_object())
        return Response(describe(accepted.run), status=201 if accepted.created else 200)

    @extend_schema(parameters=[EventsQuery], responses=FRAME, filters=False)
    @action(detail=True)
    def frames(self, request: Request, pk: str) -> HttpResponse:
        run, asked = self.get_object(), checked(EventsQuery, request.query_params)
        results: list[dict[str, Any]] = []
        last, size = min(asked["after"], run.watermark), 0
        for last, line in frames_after(run.id, last):  # noqa: B020
            results.append({"number": last, "frame": read_frame(line)})
            size += len(line)
            if len(results) == asked["limit"] or size > PAGE_BYTES:
                break
        following = replace_query_param(request.build_absolute_uri(), "after", last)
        page = {"results": results, "next": following if last < run.watermark else None}
        return HttpResponse(msgspec.json.encode(page), content_type="application/json")


def _as_query(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return json.dumps(value) if value and not isinstance(value, str) else value or ""


router.register("runs", RunViewSet)
