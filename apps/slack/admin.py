from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from rest_framework.exceptions import ValidationError
from unfold.widgets import UnfoldAdminPasswordWidget

from apps.accounts.actors import Actor
from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin, operator, signed_in
from apps.accounts.audit import audit
from apps.core import outbox
from apps.core.models import OutboxRow
from apps.core.problems import Problem, as_problem
from apps.slack import setup
from apps.slack.models import Channel, Link, Post, Workspace


def _secret(name: str, *, required: bool = False) -> forms.CharField:
    widget = UnfoldAdminPasswordWidget({"autocomplete": "off"})
    return forms.CharField(widget=widget, required=required, help_text=setup.SHAPES[name][1])


class WorkspaceForm(forms.ModelForm[Workspace]):
    bot_token = _secret("bot_token", required=True)
    app_token = _secret("app_token")
    signing_secret = _secret("signing_secret")

    def clean(self) -> None:
        super().clean()
        try:
            self.checked = (
                {} if self.errors else setup.check(**{name: self.cleaned_data[name] for name in setup.SHAPES})
            )
        except Problem as problem:
            raise forms.ValidationError(problem.detail) from None


@admin.register(Workspace)
class WorkspaceAdmin(SettingsAdmin):
    form = WorkspaceForm
    list_display = ["team_name", "state", "last_error", "last_error_at"]
    actions = ["disconnect"]

    def state(self, workspace: Workspace) -> str:
        return "Socket Mode" if workspace.socket_mode else "Events API" if workspace.connected else "Disconnected"

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        ours = obj or signed_in(request)
        links = [setup.creation_url(ours.organization_id, socket_mode=mode) if ours else "" for mode in (True, False)]
        steps = format_html(
            'Create the app in Slack for <a href="{}"><u>Socket Mode</u></a> (give the app token), or for '
            '<a href="{}"><u>the Events API</u></a> (give the signing secret), and install it to your workspace.',
            *links,
        )
        return [(None, {"fields": ["organization", *setup.SHAPES], "description": steps})]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["organization"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        vars(obj).update(vars(setup.connect(operator(request, obj.organization_id), form.checked)))

    @admin.action(description="Disconnect")
    def disconnect(self, request: HttpRequest, workspaces: QuerySet[Workspace]) -> None:
        self.act(request, workspaces, setup.disconnect, "Disconnected")


class ChannelForm(forms.ModelForm[Channel]):
    def clean(self) -> None:
        super().clean()
        self.cleaned_data["options"] = self.cleaned_data.get("options") or {}
        try:
            setup.check_channel(Channel(**self.cleaned_data))
        except (Problem, ValidationError) as error:
            raise forms.ValidationError(as_problem(error).detail) from None


@admin.register(Channel)
class ChannelAdmin(SettingsAdmin):
    form = ChannelForm
    list_display = ["channel_id", "engine", "repository"]


class LinkForm(forms.ModelForm[Link]):
    def clean(self) -> None:
        super().clean()
        if not self.errors and self.cleaned_data["member"].organization != self.cleaned_data["organization"]:
            self.add_error("member", "Choose a member of that organization.")


@admin.register(Link)
class LinkAdmin(SettingsAdmin):
    form = LinkForm
    list_display = ["slack_user_id", "member", "created_at"]
    list_select_related = ["member__user"]


@admin.register(Post)
class PostAdmin(HistoryAdmin):
    list_display = ["created_at", "conversation", "kind", "state", "error"]
    list_filter = [("error", admin.EmptyFieldListFilter)]
    list_select_related = ["conversation"]
    actions = ["retry"]

    def state(self, post: Post) -> str:
        return "Failed" if post.error else "Delivered" if post.ts else "Waiting"

    @admin.action(description="Retry failed posts")
    def retry(self, request: HttpRequest, posts: QuerySet[Post]) -> None:
        def revive(actor: Actor, post: Post) -> None:
            outbox.revive(OutboxRow.objects.filter(kind="slack.post", dead=True, payload__post_id=str(post.id)))
            audit(actor, "slack.post_retried", post.id)

        self.act(request, posts.exclude(error="").order_by("id"), revive, "Retried")
