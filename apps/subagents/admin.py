from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from apps.accounts.admin_base import HistoryAdmin
from apps.commands.cancel import cancel_run
from apps.subagents.models import Child


@admin.register(Child)
class ChildAdmin(HistoryAdmin):
    list_display = ["title", "run__status", "depth", "where", "created_at", "timelines"]
    list_select_related = ["run"]
    actions = ["cancel"]

    def timelines(self, child: Child) -> str:
        links = '<a href="/threads/{}#{}">Child</a>, <a href="/threads/{}#{}">parent</a>'
        return format_html(links, child.thread_id, child.id, child.parent_thread_id, child.parent_id)

    @admin.action(description="Cancel")
    def cancel(self, request: HttpRequest, children: QuerySet[Child]) -> None:
        self.act(request, children, lambda actor, child: cancel_run(actor, child.run), "Cancelled")
