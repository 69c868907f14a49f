"""REST: engines and model connections."""

from typing import Any

from django.conf import settings
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.audit import audit
from apps.accounts.encryption import encrypt
from apps.accounts.models import Role
from apps.accounts.viewsets import ScopedViewSet
from apps.core.rest import StrictModel, checked
from apps.core.router import router
from apps.engines.catalog import PACKAGED, SHELL
from apps.engines.models import Engine, ModelConnection


class EngineSerializer(StrictModel):
    command = serializers.ListField(child=serializers.CharField(trim_whitespace=False), min_length=1)
    env = serializers.DictField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False), required=False, write_only=True
    )
    installed = serializers.BooleanField(read_only=True, default=True)

    class Meta:
        model = Engine
        fields = ["name", "command", "env", "installed"]

    def validate_name(self, name: str) -> str:
        if name.lower() in (SHELL, *PACKAGED):
            raise serializers.ValidationError(f"{name} is a built-in engine. Choose another name.")
        return name.lower()

    def validate_env(self, env: dict[str, str]) -> dict[str, str]:
        if bad := [name for name in env if not name or "=" in name]:
            raise serializers.ValidationError(f"{bad[0]!r} cannot name a variable.")
        return env


class EngineViewSet(mixins.DestroyModelMixin, ScopedViewSet):
    queryset = Engine.objects.order_by("name")
    serializer_class = EngineSerializer
    write_role = Role.OWNER
    lookup_field = "name"
    lookup_value_regex = "[-\\w]+"

    def list(self, request: Request) -> Response:
        ready = {
            SHELL: True,
            **{name: each.installed(settings.ENGINES_DIR) for name, each in PACKAGED.items()},
        }
        built_in = [{"name": name, "command": [], "installed": installed} for name, installed in ready.items()]
        registered = EngineSerializer(self.get_queryset(), many=True).data
        return Response({"results": [*built_in, *registered], "next": None})

    def create(self, request: Request) -> Response:
        """Register any ACP agent. Registering a name again replaces it."""
        given = {"env": {}, **checked(EngineSerializer, request.data)}
        engine, _ = Engine.objects.update_or_create(
            organization_id=self.actor.organization_id, name=given["name"], defaults=given
        )
        audit(self.actor, "engine.registered", engine)
        return Response(EngineSerializer(engine).data, status=201)


class ConnectionSerializer(StrictModel):
    key = serializers.CharField(write_only=True, allow_blank=True, max_length=4000)
    base_url = serializers.URLField(max_length=500)

    class Meta:
        model = ModelConnection
        fields = ["provider", "base_url", "model", "key"]


class ConnectionViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = ModelConnection.objects.all()
    serializer_class = ConnectionSerializer
    write_role = Role.OWNER

    def create(self, request: Request) -> Response:
        given: dict[str, Any] = checked(ConnectionSerializer, request.data)
        given["encrypted_key"] = encrypt(given.pop("key"))
        connection, _ = ModelConnection.objects.update_or_create(
            organization_id=self.actor.organization_id, provider=given["provider"], defaults=given
        )
        audit(self.actor, "connection.set", connection)
        return Response(ConnectionSerializer(connection).data, status=201)


router.register("engines", EngineViewSet)
router.register("connections", ConnectionViewSet)
