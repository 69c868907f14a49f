"""REST: secrets. A value goes in, and never comes out."""

from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import Prefetch
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.actors import current_members
from apps.accounts.audit import audit
from apps.accounts.encryption import encrypt
from apps.accounts.models import Member, Role
from apps.accounts.viewsets import ScopedViewSet
from apps.core.problems import Problem, invalid
from apps.core.rest import Pagination, Strict, StrictModel, checked
from apps.core.router import router
from apps.core.text import clip
from apps.vault.giving import usable
from apps.vault.models import Secret, maskable


class SecretSerializer(serializers.ModelSerializer[Secret]):
    members: Any = serializers.StringRelatedField(many=True)
    usable = serializers.SerializerMethodField(help_text="Whether the caller may give it to a run.")

    class Meta:
        model = Secret
        fields = ["name", "members", "all_members", "usable", "created_at", "updated_at"]

    def get_usable(self, secret: Secret) -> bool:
        return secret.name in self.context["view"].usable_names


class SecretChangeSerializer(Strict):
    """What is left out stays as it is. A new secret needs a value."""

    value = serializers.CharField(trim_whitespace=False, validators=[maskable], required=False)
    members = serializers.ListField(
        child=serializers.CharField(max_length=150), max_length=1000, required=False, help_text="Names or ids."
    )
    all_members = serializers.BooleanField(required=False)


class NameSerializer(StrictModel):
    class Meta:
        model = Secret
        fields = ["name"]


class ByName(Pagination):
    ordering = "name"


class SecretViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    queryset = Secret.objects.defer("encrypted_value").prefetch_related(Prefetch("members", current_members()))
    serializer_class = SecretSerializer
    pagination_class = ByName
    write_role = Role.OWNER
    lookup_field = "name"
    lookup_value_regex = "[^/\\x00]+"

    @cached_property
    def usable_names(self) -> set[str]:
        return set(usable(self.actor.organization_id, self.actor.member_id).values_list("name", flat=True))

    @extend_schema(request=SecretChangeSerializer, responses={200: SecretSerializer, 201: SecretSerializer})
    @transaction.atomic
    def update(self, request: Request, name: str) -> Response:
        given = checked(SecretChangeSerializer, request.data)
        checked(NameSerializer, {"name": name})
        changes = {"encrypted_value": encrypt(given["value"])} if "value" in given else {}
        changes |= {"all_members": given["all_members"]} if "all_members" in given else {}
        secret, created = Secret.objects.update_or_create(
            organization_id=self.actor.organization_id, name=name.strip(), defaults=changes
        )
        if created and "value" not in given:
            raise invalid("value", f"There is no secret named {name} yet, so it needs a value.")
        if "members" in given:
            secret.members.set(map(self._member, given["members"]))
        audit(self.actor, "secret.created" if created else "secret.changed", secret, fields=sorted(given))
        return Response(self.get_serializer(self.get_queryset().get(id=secret.id)).data, 201 if created else 200)

    @extend_schema(request=None, responses={204: None}, parameters=[OpenApiParameter("member", location="path")])
    @action(detail=True, methods=["put", "delete"], url_path="members/(?P<member>[^/\\x00]+)")
    @transaction.atomic
    def member(self, request: Request, name: str, member: str) -> Response:
        """Grant the secret to one member, by name or id, or take that back."""
        secret, found, granting = self.get_object(), self._member(member), request.method == "PUT"
        (secret.members.add if granting else secret.members.remove)(found)
        audit(self.actor, "secret.granted" if granting else "secret.revoked", secret, member=str(found))
        return Response(status=204)

    @transaction.atomic
    def perform_destroy(self, secret: Secret) -> None:
        audit(self.actor, "secret.deleted", secret)
        secret.delete()

    def get_object(self) -> Secret:
        if secret := self.get_queryset().filter(name=self.kwargs["name"]).first():
            return secret
        raise Problem(404, "not_found", f"There is no secret named {clip(self.kwargs['name'], 100)}.")

    @cached_property
    def _members(self) -> dict[str, Member]:
        members = list(current_members().filter(organization_id=self.actor.organization_id))
        loosely = {str(each).casefold(): each for each in members}
        return loosely | {key: each for each in members for key in (str(each), str(each.id))}

    def _member(self, name: str) -> Member:
        if found := self._members.get(name) or self._members.get(name.casefold()):
            return found
        raise invalid("members", f"There is no member named {clip(name, 150)!r}.", code="unknown_member")


router.register("secrets", SecretViewSet)
