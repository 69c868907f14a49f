import re
from datetime import timedelta
from functools import partial
from importlib import import_module
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from unfold import widgets
from unfold.admin import ModelAdmin

from apps.accounts import keys, membership
from apps.accounts.actors import Actor, current_members
from apps.accounts.admin_base import HistoryAdmin, operator
from apps.accounts.admin_forms import AskingAdmin, AskingForm
from apps.accounts.audit import audit
from apps.accounts.models import ApiKey, AuditEntry, Invite, Member, Role
from apps.core import outbox
from apps.core.models import OutboxRow
from apps.core.problems import invalid

# Roles belong to memberships, so Django's groups and permissions would grant nothing.
import_module("django.contrib.auth.admin")
admin.site.unregister([User, Group])


@admin.register(User)
class UserAdmin(ModelAdmin):
    """For superusers. People join by invitation, and are deactivated and never deleted, as history names them."""

    list_display = fields = ["username", "is_active", "is_superuser", "last_login"]
    readonly_fields = ["username", "last_login"]
    search_fields = ["username"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and obj != request.user

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        for member in obj.memberships.filter(removed_at=None):
            audit(operator(request, member.organization_id), "user.changed", obj, **form.cleaned_data)


@admin.register(Member)
class MemberAdmin(HistoryAdmin):
    list_display = ["user", "organization", "role", "created_at", "removed_at"]
    list_select_related = ["user", "organization"]
    search_fields = ["user__username"]
    actions = ["make_viewer", "make_member", "make_owner", "remove"]

    def _give(self, request: HttpRequest, members: QuerySet[Member], role: str) -> None:
        self.act(request, members.filter(removed_at=None), partial(membership.change_role, role=role), "Changed")

    @admin.action(description="Make a viewer")
    def make_viewer(self, request: HttpRequest, members: QuerySet[Member]) -> None:
        self._give(request, members, Role.VIEWER)

    @admin.action(description="Make a member")
    def make_member(self, request: HttpRequest, members: QuerySet[Member]) -> None:
        self._give(request, members, Role.MEMBER)

    @admin.action(description="Make an owner")
    def make_owner(self, request: HttpRequest, members: QuerySet[Member]) -> None:
        self._give(request, members, Role.OWNER)

    @admin.action(description="Remove from the organization")
    def remove(self, request: HttpRequest, members: QuerySet[Member]) -> None:
        self.act(request, members.filter(removed_at=None), membership.remove_member, "Removed")


class InviteForm(AskingForm):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.MEMBER, widget=widgets.UnfoldAdminSelectWidget)


@admin.register(Invite)
class InviteAdmin(AskingAdmin):
    list_display = fields = ["created_at", "role", "organization", "invited_by", "expires_at"]
    list_select_related = ["organization", "invited_by__user"]
    actions = ["withdraw"]
    asking, asks_to = InviteForm, "Invite a member"

    def create(self, request: HttpRequest, actor: Actor, **given: Any) -> HttpResponse:
        _, link = membership.invite(actor, **given)
        return self.show_once(request, "Send them this link. It works once, within 7 days.", link)

    @admin.action(description="Withdraw")
    def withdraw(self, request: HttpRequest, invites: QuerySet[Invite]) -> None:
        @transaction.atomic
        def withdraw(actor: Actor, invite: Invite) -> None:
            audit(actor, "invite.withdrawn", invite.id)
            invite.delete()

        self.act(request, invites, withdraw, "Withdrawn")


class KeyForm(AskingForm):
    name = forms.CharField(max_length=100, widget=widgets.UnfoldAdminTextInputWidget)
    days = forms.IntegerField(
        min_value=1,
        max_value=36_500,
        required=False,
        label="Expires after, in days",
        widget=widgets.UnfoldAdminIntegerFieldWidget,
    )
    scopes = forms.CharField(
        max_length=1000,
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text="Such as metrics. With none, the key can do all that you can.",
    )


@admin.register(ApiKey)
class ApiKeyAdmin(AskingAdmin):
    list_display = fields = ["name", "prefix", "member", "scopes", "created_at", "expires_at", "revoked_at"]
    list_select_related = ["member__user"]
    actions = ["revoke"]
    asking, asks_to = KeyForm, "Create a key"

    def create(self, request: HttpRequest, actor: Actor, **given: Any) -> HttpResponse:
        if not actor.member_id:
            raise invalid("organization", "A key acts as you, and you are not a member of this one.")
        _, token = keys.create_key(
            actor,
            current_members().get(id=actor.member_id),
            name=given["name"],
            expires_at=given["days"] and timezone.now() + timedelta(days=given["days"]),
            scopes=re.findall(r"[^\s,;]+", given["scopes"]),
        )
        return self.show_once(request, "Copy the key now. It is not stored, so it cannot be shown again.", token)

    @admin.action(description="Revoke")
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> None:
        self.act(request, chosen.filter(revoked_at=None), keys.revoke_key, "Revoked")


@admin.register(AuditEntry)
class AuditEntryAdmin(HistoryAdmin):
    list_display = ["created_at", "actor", "action", "target"]
    search_fields = ["actor", "action", "target"]


@admin.register(OutboxRow)
class OutboxRowAdmin(HistoryAdmin):
    list_display = ["created_at", "kind", "attempts", "next_try_at", "dead", "last_error"]
    list_filter = ["dead"]
    actions = ["retry"]

    @admin.action(description="Retry dead rows")
    def retry(self, request: HttpRequest, rows: QuerySet[OutboxRow]) -> None:
        @transaction.atomic
        def revive(actor: Any, row: OutboxRow) -> None:
            outbox.revive(OutboxRow.objects.filter(id=row.id))
            audit(actor, "outbox.retried", row)

        self.act(request, rows.filter(dead=True), revive, "Retried")
