from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from unfold.decorators import display

from apps.accounts.actors import Actor
from apps.accounts.admin_base import STATUS_LABELS, HistoryAdmin
from apps.accounts.audit import audit
from apps.sandboxes.lifecycle import stop_sandbox
from apps.sandboxes.models import STANDING, Sandbox
from apps.sandboxes.reconcile import reconcile


def out_of_touch(sandboxes: QuerySet[Sandbox]) -> QuerySet[Sandbox]:
    """A backend that was killed never cleared its links, so `link_id` alone does not say."""
    silent = Q(link_id=None) | Q(unanswered_since__isnull=False) | Q(next_probe_at__lte=timezone.now())
    return sandboxes.filter(silent, state__in=STANDING)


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
        self.act(request, out_of_touch(sandboxes), probe, "Probed")
