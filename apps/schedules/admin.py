from functools import partial
from itertools import islice

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html

from apps.accounts.admin_base import HistoryAdmin
from apps.schedules import edit
from apps.schedules.fire import timing_of
from apps.schedules.models import Firing, Schedule


@admin.register(Schedule)
class ScheduleAdmin(HistoryAdmin):
    list_display = ["name", "when", "member", "enabled", "next_at", "failures", "pause_reason", "links"]
    list_filter = ["enabled"]
    list_select_related = ["member__user"]
    search_fields = ["name"]
    readonly_fields = ["next_times", "links"]
    actions = ["run_now", "pause", "resume"]

    def when(self, schedule: Schedule) -> str:
        return f"{timing_of(schedule).describe()} ({schedule.timezone})"

    def next_times(self, schedule: Schedule) -> str:
        return ", ".join(f"{each:%Y-%m-%d %H:%M} UTC" for each in islice(timing_of(schedule).after(timezone.now()), 5))

    def links(self, schedule: Schedule) -> str:
        history = '<a href="/admin/schedules/firing/?schedule={0}">History</a>'
        return format_html(f'<a href="/schedules/{{0}}">Open</a> · {history}', schedule.id)

    @admin.action(description="Run now")
    def run_now(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        self.act(request, schedules, edit.run_now, "Fired")

    @admin.action(description="Pause")
    def pause(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        self.act(request, schedules, partial(edit.change, enabled=False), "Paused")

    @admin.action(description="Resume")
    def resume(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        self.act(request, schedules, partial(edit.change, enabled=True), "Resumed")


@admin.register(Firing)
class FiringAdmin(HistoryAdmin):
    list_display = ["planned_at", "schedule", "outcome", "count", "run_status", "detail"]
    list_filter = ["outcome"]
    list_select_related = ["schedule"]
