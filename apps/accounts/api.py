"""REST: who am I, organizations, members, invitations and API keys."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import keys, membership
from apps.accounts.actors import current_members, member_actor
from apps.accounts.authentication import actor_of
from apps.accounts.models import ApiKey, Invite, Member, Organization, Role
from apps.accounts.viewsets import ScopedViewSet
from apps.core.problems import Problem
from apps.core.rest import StrictModel, checked
from apps.core.router import router


class MemberSerializer(StrictModel):
    name = serializers.CharField(source="user.username", read_only=True)

    class Meta:
        model = Member
        fields = ["id", "name", "role", "created_at"]


class MemberViewSet(mixins.ListModelMixin, mixins.UpdateModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    queryset = current_members()
    serializer_class = MemberSerializer
    write_role = Role.OWNER

    def perform_update(self, serializer: Any) -> None:
        member = serializer.instance
        membership.change_role(self.actor, member, serializer.validated_data.get("role", member.role))

    def perform_destroy(self, member: Member) -> None:
        membership.remove_member(self.actor, member)


class InviteSerializer(StrictModel):
    url = serializers.URLField(read_only=True, required=False, help_text="Shown only once.")

    class Meta:
        model = Invite
        fields = ["id", "role", "expires_at", "url"]


class InviteViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    queryset = Invite.objects.all()
    serializer_class = InviteSerializer
    read_role = write_role = Role.OWNER

    def create(self, request: Request) -> Response:
        role = checked(InviteSerializer, request.data).get("role", Role.MEMBER)
        invitation, url = membership.invite(self.actor, role=role)
        return Response({**InviteSerializer(invitation).data, "url": url}, status=201)


class KeySerializer(StrictModel):
    key = serializers.CharField(read_only=True, required=False, help_text="Shown only once.")
    member = serializers.CharField(read_only=True)
    scopes = serializers.ListField(child=serializers.CharField(max_length=100), max_length=100, required=False)

    class Meta:
        model = ApiKey
        fields = ["id", "name", "member", "prefix", "scopes", "created_at", "expires_at", "key"]


class KeyViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    """Everybody manages their own keys, which act with their role. Owners see and revoke all."""

    queryset = ApiKey.objects.filter(revoked_at=None).select_related("member__user")
    serializer_class = KeySerializer
    write_role = Role.VIEWER

    def get_queryset(self) -> QuerySet[ApiKey]:
        rows = super().get_queryset()
        if self.request.auth is None or self.actor.has(Role.OWNER):
            return rows
        return rows.filter(member_id=self.actor.member_id)

    def create(self, request: Request) -> Response:
        member = current_members().get(id=str(self.actor.member_id))
        key, token = keys.create_key(self.actor, member, **checked(KeySerializer, request.data))
        return Response({**KeySerializer(key).data, "key": token}, status=201)

    def perform_destroy(self, key: ApiKey) -> None:
        keys.revoke_key(self.actor, key)


class OrganizationSerializer(StrictModel):
    key = serializers.CharField(read_only=True, required=False, help_text="An owner's key, shown only once.")

    class Meta:
        model = Organization
        fields = ["id", "name", "key"]


class OrganizationViewSet(viewsets.GenericViewSet[Organization]):
    serializer_class = OrganizationSerializer

    @transaction.atomic
    def create(self, request: Request) -> Response:
        """For superusers. The caller becomes the new organization's owner."""
        actor = actor_of(request)
        if not actor.superuser:
            raise Problem(403, "permission_denied", "Only a superuser may create an organization.")
        user = current_members().get(id=str(actor.member_id)).user
        owner = membership.create_organization(owner=user, **checked(OrganizationSerializer, request.data))
        _, token = keys.create_key(replace(member_actor(owner), key_id=actor.key_id), owner, name="First key")
        return Response({**OrganizationSerializer(owner.organization).data, "key": token}, status=201)


class MeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    role = serializers.ChoiceField(Role.choices)
    member_id = serializers.UUIDField()
    organization_id = serializers.UUIDField()
    organization = serializers.SerializerMethodField()

    def get_organization(self, actor: Any) -> str:
        return Organization.objects.get(id=actor.organization_id).name


class MeViewSet(viewsets.ViewSet):
    @extend_schema(operation_id="me", responses={200: extend_schema_serializer(many=False)(MeSerializer)})
    def list(self, request: Request) -> Response:
        return Response(MeSerializer(request.auth).data)


router.register("me", MeViewSet, basename="me")
router.register("organizations", OrganizationViewSet, basename="organization")
router.register("members", MemberViewSet)
router.register("invites", InviteViewSet)
router.register("keys", KeyViewSet)
