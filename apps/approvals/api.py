"""REST: approvals."""

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.viewsets import ScopedViewSet
from apps.approvals import decide
from apps.approvals.models import Approval, Decision, Scope
from apps.core.rest import Strict, checked
from apps.core.router import router


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    run_id = serializers.UUIDField()
    thread_id = serializers.UUIDField()
    status = serializers.CharField(help_text="`pending` or `resolved`.")

    class Meta:
        model = Approval
        fields = [
            *("id", "run_id", "thread_id", "title", "subject", "detail", "tool_id", "status"),
            *("decision", "scope", "reason", "decided_by", "created_at", "expires_at", "resolved_at"),
        ]


class AnswerSerializer(Strict):
    decision = serializers.ChoiceField(Decision.values)
    scope = serializers.ChoiceField(
        Scope.values, default="once", help_text="`thread` also answers the thread's later requests on this subject."
    )


class ApprovalFilter(django_filters.FilterSet):
    run_id = django_filters.UUIDFilter()
    thread_id = django_filters.UUIDFilter()
    status = django_filters.ChoiceFilter(choices=[(name, name) for name in ("pending", "resolved")], method="having")

    def having(self, rows: QuerySet[Approval], name: str, status: str) -> QuerySet[Approval]:
        return rows.filter(decision__isnull=status == "pending")


class ApprovalViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = Approval.objects.all()
    serializer_class = ApprovalSerializer
    filterset_class = ApprovalFilter

    # The router has no place for a POST to a single resource, so this action stands in for its detail route.
    @extend_schema(operation_id="approvals_retrieve")
    @action(detail=False, url_path=f"(?P<pk>{ScopedViewSet.lookup_value_regex})")
    def one(self, request: Request, pk: str) -> Response:
        return Response(ApprovalSerializer(self.get_object()).data)

    @extend_schema(operation_id="approvals_answer", request=AnswerSerializer)
    @one.mapping.post
    def answer(self, request: Request, pk: str) -> Response:
        """The first answer stands. The same one again gets 200, and a different one 409."""
        approval = decide.answer(self.actor, self.get_object(), **checked(AnswerSerializer, request.data))
        return Response(ApprovalSerializer(approval).data)


router.register("approvals", ApprovalViewSet)
