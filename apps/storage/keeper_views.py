"""`/keeper/checkpoint`: where a saving keeper sends its parts, and any other fetches its own thread's."""

from typing import IO, Any, cast

from django.conf import settings
from django.db.models import Sum
from django.http import HttpResponseBase
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.tokens import digest
from apps.artifacts import blobs, serving
from apps.core.asgi import UPLOAD_PATHS, bearer
from apps.core.batch import open_batch
from apps.core.crash import crash_point
from apps.core.problems import Problem
from apps.core.rest import checked
from apps.sandboxes import lifecycle, replicas
from apps.sandboxes.models import STANDING, Sandbox, Workspace
from apps.storage import checkpoints, resuming
from apps.storage.models import Checkpoint, Part

UPLOAD_PATHS.append("/keeper/checkpoint/parts/")


class Ending(serializers.Serializer[None]):
    parts = serializers.IntegerField(min_value=0, default=0)
    error = serializers.CharField(default="", allow_blank=True)
    lost = serializers.BooleanField(default=False)


class GenerationView(APIView):
    authentication_classes = permission_classes = ()
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        token = bearer(request.headers.get("Authorization")) or ""
        if not (sandbox := Sandbox.objects.filter(digest=digest(token), state__in=STANDING).first()):
            raise Problem(401, "authentication_failed", "This token is unknown or revoked.")
        self.sandbox = sandbox

    def being_saved(self) -> Checkpoint:
        return checkpoints.pending().get(saver_id=self.sandbox.id)


class CheckpointView(GenerationView):
    def get(self, request: Request) -> Response:
        saved = checkpoints.latest(self.sandbox.thread_id)
        hashes = list(saved.parts.order_by("number").values_list("blob__sha256", flat=True)) if saved else []
        return Response({"parts": hashes, "warning": resuming.loss(self.sandbox.thread_id, saved)})

    def post(self, request: Request) -> Response:
        ending = checked(Ending, request.data)
        with open_batch() as batch:
            sandbox, checkpoint = lifecycle.lock(batch, self.sandbox), self.being_saved()
            lifecycle.end(batch, sandbox, "it has saved a checkpoint" if ending["parts"] else "its checkpoint failed")
            if ending["lost"]:
                checkpoints.fail(batch, checkpoint, checkpoints.LOST)
                Workspace.objects.filter(id=sandbox.workspace_id).update(abandoned=True)
            elif 0 < ending["parts"] == checkpoint.parts.count():
                checkpoints.complete(batch, checkpoint)
            else:
                checkpoints.fail(batch, checkpoint, ending["error"] or "Not all of the archive arrived.")
        return Response(status=204)


class PartView(GenerationView):
    def get(self, request: Request, number: int) -> HttpResponseBase:
        saved = checkpoints.latest(self.sandbox.thread_id)
        blob = Part.objects.get(checkpoint=saved, number=number).blob
        return serving.serve(request, blob, "part")

    def put(self, request: Request, number: int) -> Response:
        checkpoint = self.being_saved()
        if not replicas.has_space():
            raise Problem(507, "disk_full", "The server's disk is below its free-space floor.")
        if checkpoint.parts.aggregate(size=Sum("blob__size", default=0))["size"] > settings.MAX_CHECKPOINT_BYTES:
            limit = f"USEAGENT_MAX_CHECKPOINT ({settings.MAX_CHECKPOINT_BYTES:,} bytes)"
            raise Problem(413, "too_large", f"The packed workspace is larger than {limit}.")
        blob = blobs.store(checkpoint.organization_id, cast(IO[bytes], request._request))
        crash_point("checkpoint.after_part")
        Part.objects.get_or_create(checkpoint=checkpoint, number=number, defaults={"blob": blob})
        alive = {"next_probe_at": timezone.now() + lifecycle.LINK_LEASE, "unanswered_since": None, "probes": 0}
        Sandbox.objects.filter(id=self.sandbox.id).update(**alive)
        return Response(status=204)
