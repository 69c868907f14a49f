"""REST: memories."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.audit import audit
from apps.accounts.viewsets import ScopedViewSet
from apps.core.rest import Strict, StrictModel, checked
from apps.core.router import router
from apps.memory import store
from apps.memory.models import Memory, Scope
from apps.memory.search import QUERY_LENGTH, search


class MemorySerializer(StrictModel):
    scope = serializers.ChoiceField(Scope.choices, required=False, help_text="The default is personal.")

    class Meta:
        model = Memory
        fields = ["id", "text", "scope", "creator", "run_id", "created_at", "updated_at"]


class MemoryQuery(Strict):
    q = serializers.CharField(
        max_length=QUERY_LENGTH, required=False, help_text="Search as `recall` does. The best come first, on one page."
    )
    scope = serializers.ChoiceField(Scope.choices, required=False)
    limit = serializers.IntegerField(min_value=1, max_value=500, default=50)
    cursor = serializers.CharField(required=False, help_text="From a page's `next`.")


class MemoryViewSet(mixins.RetrieveModelMixin, mixins.UpdateModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    """The organization's memories, and the caller's own."""

    queryset = Memory.objects.all()
    serializer_class = MemorySerializer

    def get_queryset(self) -> QuerySet[Memory]:
        return super().get_queryset() if getattr(self, "swagger_fake_view", False) else store.visible(self.actor)

    @extend_schema(parameters=[MemoryQuery])
    def list(self, request: Request) -> Response:
        asked, rows = checked(MemoryQuery, request.query_params), self.get_queryset()
        if asked.get("q"):
            found = search(self.actor, asked["q"], asked["limit"], asked.get("scope") or None)
            return Response({"results": MemorySerializer(found, many=True).data, "next": None})
        if scope := asked.get("scope"):
            rows = rows.filter(member__isnull=scope == Scope.ORGANIZATION)
        return self.get_paginated_response(MemorySerializer(self.paginate_queryset(rows), many=True).data)

    @extend_schema(responses={201: MemorySerializer, 200: MemorySerializer})
    def create(self, request: Request) -> Response:
        """The same text in the same scope gives 200, with the memory that there is."""
        asked = {"scope": Scope.PERSONAL, **checked(MemorySerializer, request.data)}
        memory, new = store.remember(self.actor, asked["text"], asked["scope"], creator=self.actor.name)
        return Response(MemorySerializer(memory).data, status=201 if new else 200)

    @transaction.atomic
    def perform_update(self, serializer: Any) -> None:
        store.change(self.actor, serializer.instance, **serializer.validated_data)
        audit(self.actor, "memory.changed", serializer.instance.id)

    def perform_destroy(self, memory: Memory) -> None:
        store.forget(self.actor, memory)


router.register("memories", MemoryViewSet)
