"""REST: artifacts and uploads."""

from typing import Any

import django_filters
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.viewsets import ScopedViewSet
from apps.artifacts.media import file_name
from apps.artifacts.models import Artifact, NamedFile, Upload
from apps.artifacts.publish import delete_file
from apps.artifacts.receiving import FILE_PARSERS, FileForm, received_file
from apps.artifacts.serving import serve
from apps.artifacts.uploads import create_upload
from apps.commands.subresources import RunPartViewSet, register_run_part
from apps.core.asgi import UPLOAD_PATHS
from apps.core.rest import StrictModel
from apps.core.router import router

NAME = OpenApiParameter("name", description="The file's name. It is needed unless the body is a form.")
DOWNLOAD = OpenApiParameter("download", bool, description="Ask the browser to save it.")
BYTES = {(200, "*/*"): OpenApiTypes.BINARY}
FILE_BODY = {"multipart/form-data": FileForm, "application/octet-stream": OpenApiTypes.BINARY}
FILE_FIELDS = ["id", "name", "size", "sha256", "content_type", "preview", "url", "created_at"]


class FileSerializer(StrictModel):
    size = serializers.IntegerField(source="blob.size", read_only=True)
    sha256 = serializers.CharField(source="blob.sha256", read_only=True)
    content_type = serializers.CharField(read_only=True)
    preview = serializers.CharField(read_only=True, allow_null=True, help_text="image, video, audio, pdf or text.")
    url = serializers.URLField(read_only=True, help_text="Its bytes. It needs a key or a cookie, and takes a Range.")

    def validate_name(self, name: str) -> str:
        return file_name(name)


class UploadSerializer(FileSerializer):
    class Meta:
        model = Upload
        fields = [*FILE_FIELDS, "creator"]


class ArtifactSerializer(FileSerializer):
    run_id = serializers.UUIDField(read_only=True)
    thread_id = serializers.UUIDField(read_only=True)

    class Meta:
        model = Artifact
        fields = [*FILE_FIELDS, "title", "run_id", "thread_id"]


class FileViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    @extend_schema(parameters=[DOWNLOAD], responses=BYTES, filters=False)
    @action(detail=True)
    def content(self, request: Request, pk: str) -> HttpResponseBase:
        file = self.get_object()
        return serve(request, file.blob, file.name)

    def perform_destroy(self, file: NamedFile) -> None:
        delete_file(self.actor, file)


class UploadFilter(django_filters.FilterSet):
    name = django_filters.CharFilter()
    sha256 = django_filters.CharFilter("blob__sha256")


class UploadViewSet(mixins.UpdateModelMixin, FileViewSet):
    queryset = Upload.objects.select_related("blob")
    serializer_class = UploadSerializer
    filterset_class = UploadFilter

    def get_parsers(self) -> Any:
        sends_a_file = self.request is not None and self.request.method == "POST"
        return [parser() for parser in FILE_PARSERS] if sends_a_file else super().get_parsers()

    @extend_schema(parameters=[NAME], request=FILE_BODY)
    def create(self, request: Request) -> Response:
        return Response(UploadSerializer(create_upload(self.actor, *received_file(request))).data, status=201)


class ArtifactFilter(django_filters.FilterSet):
    run_id = django_filters.UUIDFilter()
    thread_id = django_filters.UUIDFilter()


class ArtifactViewSet(FileViewSet):
    queryset = Artifact.objects.select_related("blob")
    serializer_class = ArtifactSerializer
    filterset_class = ArtifactFilter

    def filter_queryset(self, queryset: Any) -> Any:
        return queryset if self.detail else super().filter_queryset(queryset).filter(listed=True)


class RunArtifactViewSet(RunPartViewSet):
    """The files that a run published."""

    queryset = Artifact.objects.filter(listed=True).select_related("blob")
    serializer_class = ArtifactSerializer


UPLOAD_PATHS.append(r"/api/v1/uploads/?(\?|$)")
router.register("uploads", UploadViewSet)
router.register("artifacts", ArtifactViewSet)
register_run_part("artifacts", RunArtifactViewSet)
