from functools import partial

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from apps.accounts.admin_base import HistoryAdmin
from apps.approvals import decide
from apps.approvals.models import Approval, Decision


@admin.register(Approval)
class ApprovalAdmin(HistoryAdmin):
    list_display = ["__str__", "subject", "status", "decision", "reason", "decided_by", "expires_at", "timeline"]
    list_filter = [("decision", admin.ChoicesFieldListFilter), "reason"]
    exclude = ["payload"]
    actions = ["allow", "deny"]

    def timeline(self, approval: Approval) -> str:
        return format_html('<a href="/threads/{}#{}">Open</a>', approval.thread_id, approval.run_id)

    @admin.action(description="Allow")
    def allow(self, request: HttpRequest, approvals: QuerySet[Approval]) -> None:
        self.act(request, approvals, partial(decide.answer, decision=Decision.ALLOW), "Allowed")

    @admin.action(description="Deny")
    def deny(self, request: HttpRequest, approvals: QuerySet[Approval]) -> None:
        self.act(request, approvals, partial(decide.answer, decision=Decision.DENY), "Denied")
