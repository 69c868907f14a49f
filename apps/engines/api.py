"""REST: engines and model connections."""

import re

from django.db import transaction
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.models import Role
from apps.accounts.viewsets import ScopedViewSet
from apps.core.addresses import endpoint
from apps.core.rest import StrictModel, checked
from apps.core.router import router
from apps.engines.catalog import PACKAGED, SHELL
from apps.engines.models import Engine, ModelConnection
from apps.engines.providers import canonical
from apps.engines.survey import describe, survey


class EngineSerializer(StrictModel):
    command = serializers.ListField(child=serializers.CharField(trim_whitespace=False), min_length=1)
    env = serializers.DictField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False), required=False, write_only=True
    )
    version = serializers.CharField(read_only=True, allow_null=True)
    installed = serializers.BooleanField(read_only=True)
    default = serializers.BooleanField(read_only=True)
    model = serializers.CharField(read_only=True, allow_null=True, help_text="For runs that name no model.")
    problem = serializers.CharField(read_only=True, allow_null=True, help_text="Why it cannot run, with the fix.")

    class Meta:
        model = Engine
        fields = ["name", "command", "env", "connection", "version", "installed", "default", "model", "problem"]

    def validate_name(self, name: str) -> str:
        if name.lower() in (SHELL, *PACKAGED):
            raise serializers.ValidationError(f"{name} is a built-in engine. Choose another name.")
        return name.lower()

    def validate_connection(self, provider: str) -> str:
        return canonical(provider)

    def validate_env(self, env: dict[str, str]) -> dict[str, str]:
        if bad := [name for name in env if not name or "=" in name]:
            raise serializers.ValidationError(f"{bad[0]!r} cannot name a variable.")
        return env


class EngineViewSet(ScopedViewSet):
    queryset = Engine.objects.order_by("name")
    serializer_class = EngineSerializer
    write_role = Role.OWNER
    lookup_field = "name"
    lookup_value_regex = "[-\\w]+"

    def list(self, request: Request) -> Response:
        """The built-in engines, then the organization's own."""
        return Response({"results": EngineSerializer(survey(self.actor.organization_id), many=True).data, "next": None})

    def destroy(self, request: Request, name: str) -> Response:
        remove(self.actor, self.get_object(), "engine.removed")
        return Response(status=204)

    def create(self, request: Request) -> Response:
        """Register any ACP agent. Registering a name again replaces it."""
        given = {"env": {}, "connection": "", **checked(EngineSerializer, request.data)}
        engine, _ = Engine.objects.update_or_create(
            organization_id=self.actor.organization_id, name=given["name"], defaults=given
        )
        audit(self.actor, "engine.registered", engine)
        return Response(EngineSerializer(describe(engine.organization, engine.name, engine.command)).data, status=201)


class ConnectionSerializer(StrictModel):
    key = serializers.CharField(write_only=True, allow_blank=True, max_length=4000, default="")
    check = serializers.BooleanField(write_only=True, default=True, help_text="First make one small model call.")
    default = serializers.BooleanField(write_only=True, default=True, help_text="Make its engine the default.")

    class Meta:
        model = ModelConnection
        fields = ["provider", "base_url", "model", "engine", "retry_seconds", "key", "check", "default", "created_at"]
        extra_kwargs = {
            **{name: {"required": False} for name in ("base_url", "model", "engine")},
            "retry_seconds": {"max_value": 3600},
        }

    def validate_provider(self, provider: str) -> str:
        return canonical(provider)

    def validate_engine(self, engine: str) -> str:
        return engine.lower()

    def validate_key(self, key: str) -> str:
        """A key is often pasted with its quotes, or as the whole line of a `.env` file."""
        key = re.sub(r"^(export\s+)?[A-Z_]+_KEY\s*=\s*|^Bearer\s+", "", key.removeprefix("\ufeff")).strip("'\"")
        if not re.fullmatch(r"[!-~]*", key):
            raise serializers.ValidationError("A key is one word of ASCII. This has a space or another character.")
        return key

    def validate_base_url(self, url: str) -> str:
        """It may be the address of the call itself, as a provider's examples give it."""
        import httpx

        parts = re.fullmatch(r"(https?)(://[\w.:\[\]-]+(?:/[\w./~%+:-]*)?)", url, re.IGNORECASE | re.ASCII)
        if not parts:
            raise serializers.ValidationError("Give an http:// or https:// address with no login, query or spaces.")
        try:
            endpoint(url)
            httpx.URL(url)
        except (ValueError, httpx.InvalidURL) as error:
            raise serializers.ValidationError(str(error)) from None
        return parts[1].lower() + re.sub(r"(?<!/)/(chat/completions|responses|messages)$", "", parts[2].rstrip("/"))


class ConnectionViewSet(mixins.ListModelMixin, ScopedViewSet):
    queryset = ModelConnection.objects.all()
    serializer_class = ConnectionSerializer
    write_role = Role.OWNER
    lookup_field = "provider"
    lookup_value_regex = "[-\\w]+"

    def create(self, request: Request) -> Response:
        """Connect a model provider. Connecting it again replaces it."""
        from apps.engines.connections import connect  # It brings httpx, which a restart should not wait for.

        connection = connect(self.actor, **checked(ConnectionSerializer, request.data))
        return Response(ConnectionSerializer(connection).data, status=201)

    def destroy(self, request: Request, provider: str) -> Response:
        remove(self.actor, self.get_object(), "connection.removed")
        return Response(status=204)


@transaction.atomic
def remove(actor: Actor, row: Engine | ModelConnection, action: str) -> None:
    audit(actor, action, row)
    row.delete()


router.register("engines", EngineViewSet)
router.register("connections", ConnectionViewSet)
