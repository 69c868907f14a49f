"""REST: webhooks and their deliveries."""

import json
from typing import Any

from django.db import transaction
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.audit import audit
from apps.accounts.models import Role
from apps.accounts.viewsets import ScopedViewSet
from apps.core.rest import StrictModel, checked
from apps.core.router import router
from apps.webhooks import edit
from apps.webhooks.models import EVENTS, Delivery, Webhook


class WebhookSerializer(StrictModel):
    events = serializers.ListField(child=serializers.ChoiceField(EVENTS), allow_empty=False, required=False)
    secret = serializers.CharField(read_only=True, required=False, help_text="Shown only once.")

    class Meta:
        model = Webhook
        fields = ["id", "url", "description", "events", "enabled", "created_at", "secret"]

    def validate_url(self, url: str) -> str:
        edit.check_url(url)
        return url


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    payload = serializers.SerializerMethodField()

    class Meta:
        model = Delivery
        fields = ["id", "event", "status", "created_at", "tries", "log", "payload"]

    def get_payload(self, delivery: Delivery) -> dict[str, Any]:
        return json.loads(delivery.body)


class WebhookViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.UpdateModelMixin, mixins.DestroyModelMixin, ScopedViewSet
):
    queryset = Webhook.objects.all()
    serializer_class = WebhookSerializer
    read_role = write_role = Role.OWNER

    def create(self, request: Request) -> Response:
        webhook = Webhook(organization_id=self.actor.organization_id, **checked(WebhookSerializer, request.data))
        edit.check_room(webhook)
        secret = edit.new_secret(webhook)
        with transaction.atomic():
            webhook.save()
            audit(self.actor, "webhook.created", webhook)
        return Response({**WebhookSerializer(webhook).data, "secret": secret}, status=201)

    @transaction.atomic
    def perform_update(self, serializer: Any) -> None:
        audit(self.actor, "webhook.changed", serializer.save(), fields=sorted(serializer.validated_data))

    @transaction.atomic
    def perform_destroy(self, webhook: Webhook) -> None:
        audit(self.actor, "webhook.deleted", webhook)
        webhook.delete()

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def rotate(self, request: Request, pk: str) -> Response:
        webhook = self.get_object()
        return Response({**WebhookSerializer(webhook).data, "secret": edit.rotate(self.actor, webhook)})

    @extend_schema(request=None, responses={202: DeliverySerializer})
    @action(detail=True, methods=["post"])
    def ping(self, request: Request, pk: str) -> Response:
        return Response(DeliverySerializer(edit.ping(self.actor, self.get_object())).data, status=202)

    @extend_schema(responses=DeliverySerializer(many=True))
    @action(detail=True)
    def deliveries(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(self.get_object().deliveries.all())
        return self.get_paginated_response(DeliverySerializer(page, many=True).data)

    @extend_schema(
        request=None, parameters=[OpenApiParameter("delivery", str, "path")], responses={202: DeliverySerializer}
    )
    @action(detail=True, methods=["post"], url_path="deliveries/(?P<delivery>[^/]+)/redeliver")
    def redeliver(self, request: Request, pk: str, delivery: str) -> Response:
        found = get_object_or_404(self.get_object().deliveries, id=delivery)
        return Response(DeliverySerializer(edit.redeliver(self.actor, found)).data, status=202)


router.register("webhooks", WebhookViewSet)
