from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from apps.accounts.admin_base import HistoryAdmin
from apps.commands.cancel import cancel_run
from apps.commands.models import Command
from apps.commands.retry import retry_run
from apps.runs.models import Run


@admin.register(Run)
class RunAdmin(HistoryAdmin):
    list_display = ["__str__", "status", "waiting_on", "creator", "created_at", "timeline"]
    list_filter = ["status", "waiting_on"]
    actions = ["cancel", "retry"]

    def timeline(self, run: Run) -> str:
        return format_html('<a href="/threads/{}#{}">Open</a>', run.thread_id, run.id)

    @admin.action(description="Cancel")
    def cancel(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.act(request, runs, cancel_run, "Cancelled")

    @admin.action(description="Retry")
    def retry(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.act(request, runs, retry_run, "Retried")


@admin.register(Command)
class CommandAdmin(HistoryAdmin):
    list_display = ["id", "source", "key", "created_at"]
