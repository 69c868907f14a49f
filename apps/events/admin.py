from django.contrib import admin
from django.utils.html import format_html

from apps.accounts.admin_base import HistoryAdmin
from apps.events.models import Thread


@admin.register(Thread)
class ThreadAdmin(HistoryAdmin):
    list_display = ["title", "status", "creator", "cursor", "active_at", "timeline"]

    def timeline(self, thread: Thread) -> str:
        return format_html('<a href="/threads/{}">Open</a>', thread.id)
