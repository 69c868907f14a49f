from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html

from apps.accounts.admin_base import HistoryAdmin
from apps.artifacts.models import Artifact, NamedFile, Upload
from apps.artifacts.publish import delete_file


class FileAdmin(HistoryAdmin):
    list_select_related = ["blob"]
    search_fields = ["name"]
    actions = ["delete"]

    def size(self, file: NamedFile) -> str:
        return filesizeformat(file.blob.size)

    def download(self, file: NamedFile) -> str:
        return format_html('<a href="{}?download">Download</a>', file.path)

    @admin.action(description="Delete")
    def delete(self, request: HttpRequest, files: QuerySet[NamedFile]) -> None:
        self.act(request, files, delete_file, "Deleted")


@admin.register(Artifact)
class ArtifactAdmin(FileAdmin):
    list_display = ["name", "title", "size", "created_at", "download", "timeline"]
    list_filter = ["listed"]

    def timeline(self, artifact: Artifact) -> str:
        return format_html('<a href="/threads/{}#{}">Open</a>', artifact.thread_id, artifact.run_id)


@admin.register(Upload)
class UploadAdmin(FileAdmin):
    list_display = ["name", "size", "creator", "created_at", "download"]
