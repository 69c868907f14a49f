"""Uploads, and the `uploads` field of a run request, which puts them in the workspace before the turn."""

import itertools
from pathlib import PurePosixPath
from typing import IO, Any
from uuid import UUID

from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.artifacts import blobs
from apps.artifacts.media import file_name
from apps.artifacts.models import Upload
from apps.commands.accept import admit
from apps.commands.requests import add_field
from apps.core.batch import Batch
from apps.core.problems import invalid
from apps.events.models import Thread
from apps.runs.models import Run
from apps.sandboxes.instructions import Unfit, prompt_part

MAX_PER_RUN = 100

add_field(
    "uploads",
    serializers.ListField(
        child=serializers.UUIDField(),
        max_length=MAX_PER_RUN,
        required=False,
        help_text="Ids of uploads, which are put in /workspace/uploads before the turn.",
    ),
    inherited=False,
)


def create_upload(actor: Actor, name: str, source: IO[bytes]) -> Upload:
    blob = blobs.store(actor.organization_id, source)
    return Upload.objects.create(
        organization_id=actor.organization_id, blob=blob, name=file_name(name), creator=actor.name
    )


def _named(organization_id: UUID, ids: list[str]) -> list[Upload]:
    """Raises `KeyError` with the first id that is unknown."""
    rows = Upload.objects.filter(organization_id=organization_id, id__in=ids).select_related("blob")
    found = {str(upload.id): upload for upload in rows}
    return [found[upload_id] for upload_id in dict.fromkeys(ids)]


@admit
def refuse_unknown_uploads(batch: Batch, actor: Actor, settled: dict[str, Any], thread: Thread | None) -> None:
    if ids := settled.get("uploads"):
        try:
            _named(actor.organization_id, ids)
        except KeyError as unknown:
            raise invalid("uploads", f"There is no upload {unknown.args[0]}.") from None


@prompt_part
def attach_uploads(run: Run, prompt: dict[str, Any]) -> None:
    if ids := run.settings.get("uploads"):
        try:
            uploads = _named(run.organization_id, ids)
        except KeyError as unknown:
            raise Unfit("setup_failed", f"Upload {unknown.args[0]} was deleted before the run started.") from None
        files: dict[str, str] = {}
        for upload in uploads:
            name = PurePosixPath(upload.name)
            others = (f"{name.stem}-{number}{name.suffix}" for number in itertools.count(2))
            files[next(each for each in itertools.chain([upload.name], others) if each not in files)] = (
                upload.blob.sha256
            )
        prompt["features"]["uploads"] = files
