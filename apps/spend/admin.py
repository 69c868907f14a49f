from django.contrib import admin

from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin
from apps.spend.models import Budget, Charge


@admin.register(Budget)
class BudgetAdmin(SettingsAdmin):
    list_display = fields = ["organization", "daily_usd", "daily_tokens"]


@admin.register(Charge)
class ChargeAdmin(HistoryAdmin):
    list_display = fields = ["created_at", "model", "tokens", "cost_usd", "run_id", "organization"]
