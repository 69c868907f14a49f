from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from apps.accounts.admin_base import HistoryAdmin
from apps.workpieces import revise
from apps.workpieces.models import Workpiece


@admin.register(Workpiece)
class WorkpieceAdmin(HistoryAdmin):
    list_display = ["title", "kind", "revision", "creator", "updated_at", "page"]
    list_filter = ["kind"]
    search_fields = ["title"]
    actions = ["delete"]

    def page(self, piece: Workpiece) -> str:
        return format_html('<a href="{}">Open</a>', piece.path)

    @admin.action(description="Delete, with all revisions")
    def delete(self, request: HttpRequest, pieces: QuerySet[Workpiece]) -> None:
        self.act(request, pieces, revise.delete, "Deleted")
