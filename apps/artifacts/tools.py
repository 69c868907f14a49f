"""Gateway tools for files. Each is checked here, and then carried out by its step in the keeper."""

from typing import Any
from uuid import UUID

from django.conf import settings

from apps.artifacts import blobs
from apps.artifacts.models import Artifact
from apps.artifacts.publish import facts, publish
from apps.core.batch import Batch
from apps.core.problems import not_found
from apps.runs.models import Run
from apps.sandboxes.gateway import tool
from apps.sandboxes.grants import grant
from apps.sandboxes.models import GatewayCall

PATH = {"type": "string", "minLength": 1, "maxLength": 4096, "description": "Absolute, or relative to /workspace."}
ID = {"type": "string", "pattern": "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", "maxLength": 36}
TITLE = {"type": "string", "maxLength": 200}
TEXT = {"type": "string"}

grant(Artifact, "SELECT, INSERT")


@tool(
    "publish_artifact",
    "Give a file to the user. It is kept after the run, and shown in the timeline: images, video, PDF and text in "
    "place, anything else as a download. To publish a folder, make an archive of it first.",
    {"path": PATH},
    {"title": TITLE},
)
def allow_a_file(batch: Batch, run: Run, call: GatewayCall) -> Any:
    return {"max_bytes": settings.MAX_UPLOAD_BYTES}


@tool("_publish", "Publish a blob that the keeper has sent.", {"sha256": TEXT, "name": TEXT, "title": TITLE})
def _publish(batch: Batch, run: Run, call: GatewayCall) -> Any:
    blob = blobs.find(run.organization_id, call.arguments["sha256"])
    return facts(publish(batch, run, blob, call.arguments["name"], title=call.arguments["title"]))


@tool(
    "fetch_artifact",
    "Copy an artifact, such as one that a child published, to a file in this sandbox.",
    {"artifact_id": ID, "path": PATH},
)
def find_artifact(batch: Batch, run: Run, call: GatewayCall) -> Any:
    ours = Artifact.objects.filter(organization_id=run.organization_id).select_related("blob")
    if artifact := ours.filter(id=UUID(call.arguments["artifact_id"])).first():
        return facts(artifact)
    raise not_found("artifact")
