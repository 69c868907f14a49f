"""REST: checkpoints, forks, retention, and the deletion of a thread."""

from typing import Any

import django_filters
from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.audit import audit
from apps.accounts.authentication import actor_of
from apps.accounts.models import Role
from apps.accounts.viewsets import ScopedViewSet
from apps.commands.api import KEY_HEADER
from apps.commands.requests import RunRequest
from apps.core.rest import StrictModel, checked
from apps.core.router import router
from apps.core.waiting import WaitQuery, long_poll
from apps.events.api import ThreadViewSet
from apps.runs.serializers import RunSerializer, describe
from apps.storage import checkpoints, deletion, resuming, retention
from apps.storage.models import Checkpoint, Progress, Retention


class CheckpointSerializer(serializers.ModelSerializer[Checkpoint]):
    thread_id = serializers.UUIDField()
    status = serializers.CharField(help_text=", ".join(Progress.values))

    class Meta:
        model = Checkpoint
        fields = ["id", "thread_id", "status", "failure", "pause", "size", "created_at", "saved_at"]


def _once_settled(checkpoint: Checkpoint, seconds: float) -> Checkpoint:
    if seconds and checkpoint.status == Progress.PENDING:
        settled = Checkpoint.objects.filter(id=checkpoint.id).exclude(status=Progress.PENDING)
        return long_poll(f"checkpoint:{checkpoint.id}", settled.first, seconds) or checkpoint
    return checkpoint


class CheckpointFilter(django_filters.FilterSet):
    thread_id = django_filters.UUIDFilter()
    status = django_filters.ChoiceFilter(choices=Progress.choices)


class CheckpointViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = Checkpoint.objects.all()
    serializer_class = CheckpointSerializer
    filterset_class = CheckpointFilter

    @extend_schema(parameters=[WaitQuery])
    def retrieve(self, request: Request, pk: str) -> Response:
        checkpoint = _once_settled(self.get_object(), checked(WaitQuery, request.query_params)["wait"])
        return Response(CheckpointSerializer(checkpoint).data)

    @extend_schema(request=RunRequest, parameters=[KEY_HEADER], responses={201: RunSerializer, 200: RunSerializer})
    @action(detail=True, methods=["post"])
    def fork(self, request: Request, pk: str) -> Response:
        key = request.headers.get("Idempotency-Key")
        accepted = resuming.fork(self.actor, self.get_object(), request.data, key=key)
        return Response(describe(accepted.run), status=201 if accepted.created else 200)


saving = extend_schema(
    request=None, parameters=[WaitQuery], responses={202: CheckpointSerializer, 200: CheckpointSerializer}
)


class StoredThreadViewSet(ThreadViewSet):
    def destroy(self, request: Request, pk: str) -> Response:
        """Deletes the thread's runs, log, files and checkpoint for good. It takes an owner, or the thread's creator."""
        thread = self.get_object()
        if thread.creator != self.actor.name:
            self.actor.require(Role.OWNER)
        deletion.delete_thread(self.actor, thread)
        return Response(status=204)

    @saving
    @action(detail=True, methods=["post"])
    def checkpoint(self, request: Request, pk: str) -> Response:
        """Saves the workspace and the engine's state. It stops the thread's sandbox first."""
        return self._save(request, pause=False)

    @saving
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """Takes a checkpoint, and then removes the workspace. A reply resumes the thread on any machine."""
        return self._save(request, pause=True)

    def _save(self, request: Request, *, pause: bool) -> Response:
        seconds = checked(WaitQuery, request.query_params)["wait"]
        checkpoint = _once_settled(checkpoints.checkpoint_thread(self.actor, self.get_object(), pause=pause), seconds)
        return Response(CheckpointSerializer(checkpoint).data, 202 if checkpoint.status == Progress.PENDING else 200)


class RetentionSerializer(StrictModel):
    class Meta:
        model = Retention
        fields = ["checkpoint_minutes", "workspace_days", "history_days"]


@extend_schema(request=RetentionSerializer, responses=RetentionSerializer)
class RetentionView(APIView):
    write_role = Role.OWNER

    def get(self, request: Request) -> Response:
        return Response(RetentionSerializer(retention.policy(actor_of(request).organization_id)).data)

    @transaction.atomic
    def patch(self, request: Request) -> Response:
        actor = actor_of(request)
        changes: dict[str, Any] = checked(RetentionSerializer, request.data)
        Retention.objects.update_or_create(organization_id=actor.organization_id, defaults=changes)
        audit(actor, "retention.changed", actor.organization_id, **changes)
        return self.get(request)


router.register("checkpoints", CheckpointViewSet)
# One path has one view, so deleting a thread extends the view that reads it.
router.registry[router.registry.index(("threads", ThreadViewSet, "thread"))] = (
    "threads",
    StoredThreadViewSet,
    "thread",
)
