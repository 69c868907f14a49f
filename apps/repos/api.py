"""REST: environments, git credentials and diffs."""

from contextlib import suppress
from typing import Any

from django.db import IntegrityError, transaction
from django.http import Http404, HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.audit import audit
from apps.accounts.encryption import encrypt
from apps.accounts.models import Role
from apps.accounts.viewsets import ScopedViewSet
from apps.artifacts.api import BYTES
from apps.artifacts.models import Blob
from apps.artifacts.serving import serve
from apps.core.problems import Problem, not_found
from apps.core.rest import StrictModel, checked
from apps.core.router import router
from apps.events.models import Thread
from apps.repos import credentials, diffs
from apps.repos.environments import clear_cache
from apps.repos.models import Environment, GitCredential
from apps.runs.models import Run


class OwnersViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    """Settings that owners keep. Each is found by its id or by its name."""

    write_role = Role.OWNER
    lookup_value_regex = "[^/]+"
    name_field: str

    def get_object(self) -> Any:
        asked, rows = self.kwargs["pk"].lower().replace("\0", " "), self.get_queryset()
        with suppress(Http404):
            return rows.filter(**{self.name_field: asked}).first() or super().get_object()
        raise not_found(rows.model._meta.verbose_name)

    @transaction.atomic
    def perform_destroy(self, row: Any) -> None:
        audit(self.actor, f"{row._meta.model_name}.deleted", row)
        row.delete()


class EnvironmentSerializer(StrictModel):
    setup = serializers.CharField(max_length=64_000, required=False, allow_blank=True, trim_whitespace=False)
    variables = serializers.DictField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False), required=False
    )
    secrets = serializers.ListField(child=serializers.CharField(), required=False)
    folders = serializers.ListField(child=serializers.CharField(), required=False)
    lock_files = serializers.ListField(child=serializers.CharField(), required=False)

    class Meta:
        model = Environment
        fields = ["id", "name", "setup", "variables", "secrets", "folders", "lock_files", "image", "created_at"]

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if "name" in given:
            given["name"] = given["name"].lower()
        Environment(**given).clean_fields(exclude={field.name for field in Environment._meta.fields} - given.keys())
        return given


class EnvironmentViewSet(mixins.CreateModelMixin, mixins.UpdateModelMixin, OwnersViewSet):
    queryset = Environment.objects.all()
    serializer_class = EnvironmentSerializer
    name_field = "name"

    def perform_create(self, serializer: Any) -> None:
        self._save(serializer, "environment.created")

    def perform_update(self, serializer: Any) -> None:
        self._save(serializer, "environment.changed")

    @extend_schema(responses={204: None})
    @action(detail=True, methods=["delete"])
    def cache(self, request: Request, pk: str) -> Response:
        """Make the next thread run set-up again."""
        clear_cache(self.actor, self.get_object())
        return Response(status=204)

    def _save(self, serializer: Any, done: str) -> None:
        try:
            with transaction.atomic():
                audit(self.actor, done, serializer.save(organization_id=self.actor.organization_id))
        except IntegrityError:
            raise Problem(409, "name_taken", "There is already an environment of this name.") from None


class GitCredentialSerializer(StrictModel):
    token = serializers.CharField(write_only=True, max_length=4000, validators=[credentials.check_token])

    class Meta:
        model = GitCredential
        fields = ["id", "host", "username", "token", "api_url", "created_at"]
        extra_kwargs = {"api_url": {"validators": [credentials.check_api_url]}}

    def validate_host(self, host: str) -> str:
        return credentials.clean_host(host)


class GitCredentialViewSet(OwnersViewSet):
    queryset = GitCredential.objects.all()
    serializer_class = GitCredentialSerializer
    name_field = "host"

    @transaction.atomic
    def create(self, request: Request) -> Response:
        """Store a host's token. Storing another replaces it."""
        given = checked(GitCredentialSerializer, request.data)
        given["encrypted_token"] = encrypt(given.pop("token"))
        credential, _ = GitCredential.objects.update_or_create(
            organization_id=self.actor.organization_id, host=given["host"], defaults=given
        )
        audit(self.actor, "gitcredential.set", credential)
        return Response(GitCredentialSerializer(credential).data, status=201)


class RunDiffViewSet(ScopedViewSet):
    queryset = Run.objects.defer("prompt", "result")

    @extend_schema(responses=BYTES)
    @action(detail=True)
    def diff(self, request: Request, pk: str) -> HttpResponseBase:
        """What the run changed, as a patch for `git apply`."""
        return _patch(request, diffs.of_run(self.get_object()), pk)


class ThreadDiffViewSet(ScopedViewSet):
    queryset = Thread.objects.all()

    @extend_schema(responses=BYTES)
    @action(detail=True)
    def diff(self, request: Request, pk: str) -> HttpResponseBase:
        """All that the thread's runs have changed, as a patch for `git apply`."""
        return _patch(request, diffs.of_thread(self.get_object()), pk)


def _patch(request: Request, blob: Blob | None, name: str) -> HttpResponseBase:
    return serve(request, blob, f"{name}.patch") if blob else HttpResponse(content_type="text/plain")


router.register("runs", RunDiffViewSet, basename="run-diff")
router.register("threads", ThreadDiffViewSet, basename="thread-diff")
router.register("environments", EnvironmentViewSet)
router.register("git-credentials", GitCredentialViewSet)
