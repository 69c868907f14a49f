"""Makes a stored file one of a run's artifacts, and takes it away again."""

from typing import Any

from django.conf import settings
from django.db import transaction

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.artifacts.media import file_name
from apps.artifacts.models import Artifact, Blob, NamedFile
from apps.core.batch import Batch
from apps.core.problems import Problem
from apps.runs import state
from apps.runs.models import Run

ARTIFACT_PUBLISHED = "artifact.published"


def add_artifact(run: Run, blob: Blob, name: str, *, title: str = "", listed: bool = True) -> Artifact:
    """The run must be locked. The same bytes under the same name are the same artifact."""
    place = {"organization_id": run.organization_id, "thread_id": run.thread_id, "run_id": run.id, "listed": listed}
    named = {"blob": blob, "name": file_name(name), "title": title}
    if known := Artifact.objects.filter(**place, **named).first():
        return known
    if Artifact.objects.filter(**place).count() >= settings.MAX_ARTIFACTS:
        raise Problem(429, "too_many", f"A run may publish {settings.MAX_ARTIFACTS:,} files (USEAGENT_MAX_ARTIFACTS).")
    return Artifact.objects.create(**place, **named)


def publish(batch: Batch, run: Run, blob: Blob, name: str, *, title: str = "") -> Artifact:
    artifact = add_artifact(run, blob, name, title=title)
    if artifact.created_at >= batch.now:
        state.emit(
            batch, run, ARTIFACT_PUBLISHED, {**facts(artifact), "preview": artifact.preview, "url": artifact.path}
        )
    return artifact


def facts(artifact: Artifact) -> dict[str, Any]:
    return {
        "artifact_id": str(artifact.id),
        "name": artifact.name,
        "title": artifact.title,
        "content_type": artifact.content_type,
        "size": artifact.blob.size,
        "sha256": artifact.blob.sha256,
        "url": artifact.url,
    }


@transaction.atomic
def delete_file(actor: Actor, file: NamedFile) -> None:
    audit(actor, f"{file._meta.model_name}.deleted", file.id, name=file.name)
    file.delete()
