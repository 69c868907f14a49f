"""REST: the Slack connection, channels' defaults and linked users."""

from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.actors import current_members
from apps.accounts.audit import audit
from apps.accounts.authentication import actor_of
from apps.accounts.models import Role
from apps.accounts.viewsets import ScopedViewSet
from apps.core.problems import invalid
from apps.core.rest import Strict, StrictModel, checked
from apps.core.router import router
from apps.slack import linking, setup
from apps.slack.models import Channel, Link, Workspace


class CredentialsSerializer(Strict):
    bot_token = serializers.CharField(max_length=500)
    app_token = serializers.CharField(max_length=500, required=False, allow_blank=True, help_text="For Socket Mode.")
    signing_secret = serializers.CharField(max_length=500, required=False, allow_blank=True)


class WorkspaceSerializer(serializers.ModelSerializer[Workspace]):
    events_url = serializers.SerializerMethodField()

    class Meta:
        model = Workspace
        fields = [
            *("connected", "team_id", "team_name", "bot_user_id", "socket_mode", "events_url"),
            *("last_error", "last_error_at"),
        ]

    def get_events_url(self, workspace: Workspace) -> str:
        return setup.events_url(workspace.organization_id)


@extend_schema(responses=WorkspaceSerializer)
class WorkspaceView(APIView):
    write_role = Role.OWNER

    def _workspace(self) -> Workspace:
        owned = {"organization_id": actor_of(self.request).organization_id}
        return Workspace.objects.filter(**owned).first() or Workspace(**owned)

    def get(self, request: Request) -> Response:
        return Response(WorkspaceSerializer(self._workspace()).data)

    @extend_schema(request=CredentialsSerializer)
    def put(self, request: Request) -> Response:
        found = setup.check(**checked(CredentialsSerializer, request.data))
        return Response(WorkspaceSerializer(setup.connect(actor_of(request), found)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request) -> Response:
        setup.disconnect(actor_of(request), self._workspace())
        return Response(status=204)


class ManifestQuery(serializers.Serializer[Any]):
    socket_mode = serializers.BooleanField(default=True)


class ManifestSerializer(serializers.Serializer[Any]):
    manifest = serializers.DictField()
    url = serializers.URLField(help_text="Slack's page for a new app, with the manifest filled in.")


class ManifestView(APIView):
    @extend_schema(parameters=[ManifestQuery], responses=ManifestSerializer)
    def get(self, request: Request) -> Response:
        ours, mode = actor_of(request).organization_id, checked(ManifestQuery, request.query_params.dict())
        return Response({"manifest": setup.manifest(ours, **mode), "url": setup.creation_url(ours, **mode)})


class OwnersViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    write_role = Role.OWNER
    lookup_value_regex = "[^/]+"

    @transaction.atomic
    def perform_destroy(self, row: Channel | Link) -> None:
        audit(self.actor, f"slack.{row._meta.model_name}_deleted", row)
        row.delete()


class ChannelSerializer(StrictModel):
    class Meta:
        model = Channel
        fields = ["channel_id", "engine", "repository", "options"]


class ChannelViewSet(mixins.RetrieveModelMixin, OwnersViewSet):
    queryset = Channel.objects.all()
    serializer_class = ChannelSerializer
    lookup_field = "channel_id"

    @transaction.atomic
    def create(self, request: Request) -> Response:
        """Set a channel's defaults, in place of any that it had."""
        values = {"engine": "", "repository": "", "options": {}, **checked(ChannelSerializer, request.data)}
        setup.check_channel(Channel(**values))
        named = {"organization_id": self.actor.organization_id, "channel_id": values["channel_id"]}
        channel, created = Channel.objects.update_or_create(defaults=values, **named)
        audit(self.actor, "slack.channel_set", channel)
        return Response(ChannelSerializer(channel).data, status=201 if created else 200)


class LinkSerializer(StrictModel):
    member_id = serializers.UUIDField(required=False, help_text="The caller, by default.")
    member = serializers.CharField(read_only=True)

    class Meta:
        model = Link
        fields = ["slack_user_id", "member_id", "member"]


class LinkViewSet(OwnersViewSet):
    queryset = Link.objects.select_related("member__user")
    serializer_class = LinkSerializer
    lookup_field = "slack_user_id"

    def create(self, request: Request) -> Response:
        values = checked(LinkSerializer, request.data)
        members = current_members().filter(organization_id=self.actor.organization_id)
        if not (member := members.filter(id=str(values.get("member_id", self.actor.member_id))).first()):
            raise invalid("member_id", "The organization has no such member.")
        return Response(LinkSerializer(linking.link(self.actor, values["slack_user_id"], member)).data, status=201)


router.register("slack/channels", ChannelViewSet)
router.register("slack/links", LinkViewSet)
