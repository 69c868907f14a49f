from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from rest_framework.exceptions import ValidationError

from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin
from apps.core.text import clip
from apps.tools.definitions import ToolSerializer, delete_tool
from apps.tools.models import Poller, Task, Tool
from apps.tools.tasks import cancel_task, unpin_task


class ToolForm(forms.ModelForm[Tool]):
    """Checked as the API checks it."""

    def clean(self) -> dict[str, Any] | None:
        for field in {"name", "input_schema"} & self.cleaned_data.keys():
            try:
                self.cleaned_data[field] = getattr(ToolSerializer(), f"validate_{field}")(self.cleaned_data[field])
            except ValidationError as error:
                self.add_error(field, str(next(iter(error.detail))))
        return super().clean()


@admin.register(Tool)
class ToolAdmin(SettingsAdmin):
    form = ToolForm
    list_display = ["name", "summary", "retry_count", "retry_policy", "concurrency_limit", "requires_approval"]
    search_fields = ["name"]
    ordering = ("name",)
    actions = ["remove"]

    def get_readonly_fields(self, request: HttpRequest, obj: Tool | None = None) -> list[str]:
        return ["organization", "name"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Tool | None = None) -> bool:
        return False

    def summary(self, tool: Tool) -> str:
        return clip(tool.description, 80)

    @admin.action(description="Delete")
    def remove(self, request: HttpRequest, tools: QuerySet[Tool]) -> None:
        self.act(request, tools, delete_tool, "Deleted")


@admin.register(Task)
class TaskAdmin(HistoryAdmin):
    list_display = ["tool", "status", "domain", "tries", "worker", "trouble", "created_at", "timeline"]
    list_filter = ["status", ("stall", admin.EmptyFieldListFilter)]
    fields = [
        *("id", "name", "domain", "status", "trouble", "timeline", "creator", "pinned_to"),
        *("input", "output", "history", "created_at", "ready_at", "deadline", "finished_at"),
    ]
    actions = ["cancel", "unpin"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Task]:
        return super().get_queryset(request).defer("input", "output")

    def tool(self, task: Task) -> str:
        return format_html('<span class="whitespace-nowrap">{}</span>', task.name)

    @admin.display(description="Attempts")
    def tries(self, task: Task) -> int:
        return len(task.attempts)

    def trouble(self, task: Task) -> str:
        if task.stall:
            return f"Stalled: {task.stall['message']}"
        return clip("{code}: {message}".format(**task.failure), 300) if task.failure else "-"

    @admin.display(description="Attempts")
    def history(self, task: Task) -> str:
        rows = (
            (
                a["number"],
                a["status"],
                a["worker"],
                a["started_at"][:19],
                a.get("log") or (a["failure"] or {}).get("message", ""),
            )
            for a in task.attempts
        )
        return format_html_join("", "<p><b>{}. {}</b> on {}, from {} UTC</p><pre>{}</pre>", rows) or "-"

    def timeline(self, task: Task) -> str:
        return format_html('<a href="/threads/{}#{}">Open</a>', task.thread_id, task.run_id) if task.run_id else "-"

    @admin.action(description="Cancel")
    def cancel(self, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        self.act(request, tasks.filter(finished_at=None), cancel_task, "Cancelled")

    @admin.action(description="Let another worker take over")
    def unpin(self, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        self.act(request, tasks.filter(finished_at=None).exclude(pinned_to=""), unpin_task, "Unpinned")


@admin.register(Poller)
class WorkerAdmin(HistoryAdmin):
    list_display = ["worker", "name", "domain", "seen_at", "recent"]
    search_fields = ["worker", "name", "domain"]
    ordering = ("-seen_at",)

    @admin.display(boolean=True, description="Polling")
    def recent(self, poller: Poller) -> bool:
        return (timezone.now() - poller.seen_at).total_seconds() < settings.MONITOR_SECONDS + 10
