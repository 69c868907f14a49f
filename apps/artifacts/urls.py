"""Where keepers send and fetch blobs."""

import io
from typing import Any

from django.http import HttpResponseBase
from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response

from apps.artifacts import blobs
from apps.artifacts.serving import serve
from apps.sandboxes.keeper_views import KeeperView


class SendBlob(KeeperView):
    def put(self, request: Request, **place: Any) -> Response:
        blob = blobs.store(self.run.organization_id, request.stream or io.BytesIO())
        return Response({"sha256": blob.sha256, "size": blob.size})


class FetchBlob(KeeperView):
    def get(self, request: Request, sha256: str, **place: Any) -> HttpResponseBase:
        return serve(request, blobs.find(self.run.organization_id, sha256), sha256)


urlpatterns = [
    path("keeper/runs/<uuid:run_id>/blobs", SendBlob.as_view()),
    path("keeper/runs/<uuid:run_id>/blobs/<slug:sha256>", FetchBlob.as_view()),
]
