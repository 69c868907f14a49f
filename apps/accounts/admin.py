from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.accounts import keys, membership
from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin, is_superuser
from apps.accounts.audit import audit
from apps.accounts.models import ApiKey, AuditEntry, Member, Organization
from apps.core import outbox
from apps.core.models import OutboxRow


@admin.register(Organization)
class OrganizationAdmin(SettingsAdmin):
    organization_field = "id"
    list_display = ["name", "default_engine", "paused", "created_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_superuser(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Member)
class MemberAdmin(HistoryAdmin):
    list_display = ["user", "organization", "role", "created_at", "removed_at"]
    list_select_related = ["user", "organization"]
    actions = ["remove"]

    @admin.action(description="Remove from the organization")
    def remove(self, request: HttpRequest, members: QuerySet[Member]) -> None:
        self.act(request, members, membership.remove_member, "Removed")


@admin.register(ApiKey)
class ApiKeyAdmin(HistoryAdmin):
    list_display = fields = ["name", "prefix", "member", "created_at", "expires_at", "revoked_at"]
    list_select_related = ["member__user"]
    actions = ["revoke"]

    @admin.action(description="Revoke")
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> None:
        self.act(request, chosen, keys.revoke_key, "Revoked")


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
        def revive(actor: Any, row: OutboxRow) -> None:
            outbox.revive(OutboxRow.objects.filter(id=row.id))
            audit(actor, "outbox.retried", row)

        self.act(request, rows.filter(dead=True), revive, "Retried")
