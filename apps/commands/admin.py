from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin, is_superuser
from apps.accounts.models import Organization
from apps.commands.dispatch import set_paused
from apps.commands.models import Command


@admin.register(Organization)
class OrganizationAdmin(SettingsAdmin):
    organization_field = "id"
    list_display = ["name", "default_engine", "dispatch", "created_at"]
    actions = ["pause", "resume"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_superuser(request)

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def dispatch(self, organization: Organization) -> str:
        return "Paused" if organization.paused else "On"

    @admin.action(description="Pause dispatch")
    def pause(self, request: HttpRequest, organizations: QuerySet[Organization]) -> None:
        self.act(request, organizations.filter(paused=False), lambda actor, _: set_paused(actor, True), "Paused")

    @admin.action(description="Resume dispatch")
    def resume(self, request: HttpRequest, organizations: QuerySet[Organization]) -> None:
        self.act(request, organizations.filter(paused=True), lambda actor, _: set_paused(actor, False), "Resumed")


@admin.register(Command)
class CommandAdmin(HistoryAdmin):
    list_display = ["id", "source", "key", "created_at"]
