from django.contrib import admin
from django.utils.html import format_html
from unfold.decorators import display

from apps.accounts.admin_base import STATUS_LABELS, HistoryAdmin
from apps.events.models import Thread


@admin.register(Thread)
class ThreadAdmin(HistoryAdmin):
    list_display = ["title", "standing", "creator", "cursor", "active_at", "timeline"]
    search_fields = ["title"]

    @display(description="Status", label=STATUS_LABELS)
    def standing(self, thread: Thread) -> str:
        return thread.status

    def timeline(self, thread: Thread) -> str:
        return format_html('<a href="/threads/{}">Open</a>', thread.id)
