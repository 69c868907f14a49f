from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.accounts.admin_base import HistoryAdmin
from apps.memory.models import Memory
from apps.memory.store import forget


@admin.register(Memory)
class MemoryAdmin(HistoryAdmin):
    """Personal memories are their owners' alone, so they are not here."""

    list_display = ["__str__", "creator", "updated_at"]
    fields = ["text", "creator", "run_id", "created_at", "updated_at"]
    search_fields = ["text"]
    actions = ["delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(member=None)

    @admin.action(description="Delete")
    def delete(self, request: HttpRequest, memories: QuerySet[Memory]) -> None:
        self.act(request, memories, forget, "Deleted")
