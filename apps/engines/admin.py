from django.contrib import admin

from apps.accounts.admin_base import HistoryAdmin
from apps.engines.models import Engine, ModelConnection


@admin.register(Engine)
class EngineAdmin(HistoryAdmin):
    list_display = fields = ["name", "command", "connection", "organization"]


@admin.register(ModelConnection)
class ModelConnectionAdmin(HistoryAdmin):
    list_display = fields = ["provider", "base_url", "model", "engine", "organization"]
