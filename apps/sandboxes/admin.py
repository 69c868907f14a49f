from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.decorators import display

from apps.accounts.actors import Actor
from apps.accounts.admin_base import STATUS_LABELS, HistoryAdmin
from apps.accounts.audit import audit
from apps.sandboxes.lifecycle import stop_sandbox
from apps.sandboxes.models import STANDING, Sandbox
from apps.sandboxes.reconcile import reconcile


def probe(actor: Actor, sandbox: Sandbox) -> None:
    audit(actor, "sandbox.probed", sandbox)
    reconcile(sandbox)


@admin.register(Sandbox)
class SandboxAdmin(HistoryAdmin):
    list_display = ["created_at", "thread", "standing", "machine", "reason", "unanswered_since"]
    list_select_related = ["thread"]
    list_filter = ["state"]
    exclude = ["digest"]
    actions = ["stop", "reconcile_now"]

    @display(description="State", label=STATUS_LABELS)
    def standing(self, sandbox: Sandbox) -> str:
        return sandbox.state

    @admin.action(description="Stop, and cancel its run")
    def stop(self, request: HttpRequest, sandboxes: QuerySet[Sandbox]) -> None:
        self.act(request, sandboxes.filter(state__in=STANDING), stop_sandbox, "Stopping")

    @admin.action(description="Reconcile now")
    def reconcile_now(self, request: HttpRequest, sandboxes: QuerySet[Sandbox]) -> None:
        self.act(request, sandboxes.filter(state__in=STANDING, link_id=None), probe, "Probed")
