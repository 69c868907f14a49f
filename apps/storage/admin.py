from django.contrib import admin

from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin
from apps.storage.models import Checkpoint, Retention


@admin.register(Checkpoint)
class CheckpointAdmin(HistoryAdmin):
    list_display = ["created_at", "thread", "status", "size", "pause", "failure"]
    list_select_related = ["thread"]
    list_filter = ["status"]


@admin.register(Retention)
class RetentionAdmin(SettingsAdmin):
    list_display = ["organization", "checkpoint_minutes", "workspace_days", "history_days"]
