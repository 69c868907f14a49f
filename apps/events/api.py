"""REST: threads and their events."""

from typing import Any

import django_filters
import msgspec
from django.db import connection
from django.db.models import F, FilteredRelation, Q, QuerySet
from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.accounts.viewsets import ScopedViewSet
from apps.core.filters import AnyOf
from apps.core.rest import Pagination, checked
from apps.core.router import router
from apps.events import log, streams
from apps.events.models import Thread
from apps.events.snapshot import ThreadSerializer, check_cursor, snapshot

PAGE_BYTES = 16 * 2**20


class EventSerializer(serializers.Serializer[Any]):
    cursor = serializers.IntegerField()
    thread_id = serializers.UUIDField()
    run_id = serializers.UUIDField()
    kind = serializers.CharField()
    at = serializers.DateTimeField()
    data = serializers.DictField()  # type: ignore[assignment]


class EventsQuery(serializers.Serializer[None]):
    after = serializers.IntegerField(min_value=0, default=0)
    limit = serializers.IntegerField(min_value=1, max_value=10_000, default=1000)


class SnapshotQuery(serializers.Serializer[None]):
    before = serializers.IntegerField(
        min_value=0,
        max_value=2**62,
        required=False,
        help_text="A snapshot's `older`, for the runs before it.",
    )


SNAPSHOT = inline_serializer(
    "Snapshot",
    {
        "cursor": serializers.IntegerField(),
        "epoch": serializers.CharField(),
        "thread": ThreadSerializer(),
        "runs": serializers.ListField(child=serializers.DictField()),
        "older": serializers.IntegerField(allow_null=True),
    },
)


class ByActivity(Pagination):
    ordering = "-active_at"


class ListedThreadSerializer(ThreadSerializer):
    waiting_on = serializers.CharField(allow_null=True, help_text="That of its run in flight.")

    class Meta(ThreadSerializer.Meta):
        fields = [*ThreadSerializer.Meta.fields, "waiting_on"]


def _choices_of_runs(name: str) -> Any:
    runs: Any = Thread._meta.get_field("runs").related_model
    return runs._meta.get_field(name).choices


class ThreadFilter(django_filters.FilterSet):
    status = AnyOf(choices=_choices_of_runs("status"))
    waiting_on = AnyOf(choices=_choices_of_runs("waiting_on"))
    creator = django_filters.CharFilter()
    search = django_filters.CharFilter(method="with_words", max_length=200, help_text="Words that the title has.")

    def with_words(self, threads: QuerySet[Thread], name: str, text: str) -> QuerySet[Thread]:
        return threads.filter(*(Q(title__icontains=word) for word in text.split()))


class ThreadViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = Thread.objects.all()
    serializer_class = ListedThreadSerializer
    pagination_class = ByActivity
    filterset_class = ThreadFilter

    def filter_queryset(self, queryset: Any) -> Any:
        if self.detail:
            return queryset
        in_flight = FilteredRelation("runs", condition=Q(runs__status="running"))
        return super().filter_queryset(queryset.annotate(in_flight=in_flight, waiting_on=F("in_flight__waiting_on")))

    @extend_schema(parameters=[SnapshotQuery], responses=SNAPSHOT)
    def retrieve(self, request: Request, pk: str) -> Response:
        asked = checked(SnapshotQuery, request.query_params)
        return Response(snapshot(self.actor.organization_id, self.get_object().id, before=asked.get("before")))

    @extend_schema(parameters=[EventsQuery], responses=EventSerializer(many=True))
    @action(detail=True, filter_backends=[])
    def events(self, request: Request, pk: str) -> HttpResponse:
        thread, asked = self.get_object(), checked(EventsQuery, request.query_params)
        check_cursor(thread, asked["after"])
        page = log.read(thread.id, asked["after"], limit=asked["limit"], max_bytes=PAGE_BYTES)
        more = page.cursor < thread.cursor
        following = replace_query_param(request.build_absolute_uri(), "after", page.cursor) if more else None
        body = msgspec.json.encode({"results": msgspec.Raw(page.json), "next": following})
        return HttpResponse(body, content_type="application/json")

    @extend_schema(parameters=[streams.StreamQuery], responses={(200, "text/event-stream"): str})
    @action(detail=True)
    def stream(self, request: Request, pk: str) -> StreamingHttpResponse:
        thread, query = self.get_object(), request.query_params.dict()
        if last := request.headers.get("Last-Event-ID"):
            query["after"] = last
        after, first = streams.opening(self.actor, thread.id, query)
        connection.close()
        events = streams.server_sent_events(self.actor, request.session.session_key, thread.id, after, first)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingHttpResponse(events, content_type="text/event-stream", headers=headers)


router.register("threads", ThreadViewSet)
