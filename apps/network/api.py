"""REST: the allow-list."""

from uuid import UUID

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.viewsets import ScopedViewSet
from apps.core.rest import Strict, checked
from apps.core.router import router
from apps.network import rules
from apps.network.models import AllowedHost


class AllowedHostSerializer(Strict):
    id = serializers.UUIDField(read_only=True)
    host = serializers.CharField(max_length=2000, help_text="`host`, `host:port`, `*.domain`, a URL, or `*` for all.")
    thread_id = serializers.UUIDField(required=False, allow_null=True, help_text="To allow it in one thread only.")
    creator = serializers.CharField(read_only=True)
    created_at = serializers.DateTimeField(read_only=True)


class HostFilter(django_filters.FilterSet):
    thread_id = django_filters.UUIDFilter(method="in_force", label="The entries that hold in this thread.")
    host = django_filters.CharFilter(method="spelled")

    def in_force(self, rows: QuerySet[AllowedHost], name: str, thread_id: UUID) -> QuerySet[AllowedHost]:
        return rows.filter(rules.in_force(thread_id))

    def spelled(self, rows: QuerySet[AllowedHost], name: str, host: str) -> QuerySet[AllowedHost]:
        return rows.filter(host=rules.clean(host))


class AllowedHostViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    queryset = AllowedHost.objects.all()
    serializer_class = AllowedHostSerializer
    filterset_class = HostFilter

    @extend_schema(responses={201: AllowedHostSerializer, 200: AllowedHostSerializer})
    def create(self, request: Request) -> Response:
        """It takes effect at once, also in a run that is under way."""
        rule, created = rules.allow(self.actor, **checked(AllowedHostSerializer, request.data))
        return Response(AllowedHostSerializer(rule).data, status=201 if created else 200)

    def perform_destroy(self, rule: AllowedHost) -> None:
        rules.remove(self.actor, rule)


router.register("allowed-hosts", AllowedHostViewSet)
