"""REST: what the organization has spent, and its daily budget."""

from typing import Any

from django.conf import settings
from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.audit import audit
from apps.accounts.models import Role
from apps.accounts.viewsets import ScopedViewSet
from apps.core.problems import invalid
from apps.core.rest import Strict, StrictModel, checked
from apps.core.router import router
from apps.spend.budget import last_days, today
from apps.spend.models import Budget, Charge


class DaysQuery(Strict):
    days = serializers.IntegerField(min_value=1, max_value=366, default=30)


class DaySerializer(serializers.Serializer[Any]):
    day = serializers.DateField()
    calls = serializers.IntegerField()
    total_tokens = serializers.IntegerField()
    usd = serializers.FloatField(help_text="For the calls whose price is known.")
    unpriced_tokens = serializers.IntegerField()


class BudgetSerializer(StrictModel):
    usd = serializers.FloatField(read_only=True, help_text="Spent today.")
    unpriced_tokens = serializers.IntegerField(read_only=True)
    exhausted = serializers.CharField(read_only=True, allow_null=True)

    class Meta:
        model = Budget
        fields = ["daily_usd", "daily_tokens", "usd", "unpriced_tokens", "exhausted"]


class SpendViewSet(ScopedViewSet):
    queryset = Charge.objects.all()
    serializer_class = DaySerializer
    write_role = Role.OWNER

    @extend_schema(parameters=[DaysQuery])
    def list(self, request: Request) -> Response:
        """UTC days with any model call, newest first."""
        days = last_days(self.actor.organization_id, checked(DaysQuery, request.query_params)["days"])
        return Response({"results": DaySerializer(days, many=True).data, "next": None})

    @action(detail=False, serializer_class=BudgetSerializer)
    def budget(self, request: Request) -> Response:
        """The limits in force, and today's spend against them."""
        return Response(BudgetSerializer(today(self.actor.organization_id)).data)

    @budget.mapping.put
    @transaction.atomic
    def set_budget(self, request: Request) -> Response:
        """Set limits lower than the operator's. Null gives the operator's again."""
        given = checked(BudgetSerializer, request.data)
        for name, value in given.items():
            if (value or 0) > (most := getattr(settings, f"MAX_{name.upper()}")):
                raise invalid(name, f"At most {most:,.10g}. An operator can raise USEAGENT_MAX_{name.upper()}.")
        budget, _ = Budget.objects.update_or_create(organization_id=self.actor.organization_id, defaults=given)
        audit(self.actor, "budget.set", budget, **given)
        return self.budget(request)


router.register("spend", SpendViewSet, basename="spend")
