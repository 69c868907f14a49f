"""Starting from a checkpoint: after a pause, in a fork, and after the loss of a disk or a machine."""

import time
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.commands.accept import Accepted, accept_run_command, admit, run_accepted
from apps.commands.requests import RunRequest, add_field
from apps.core import sql
from apps.core.batch import Batch, open_batch
from apps.core.duties import duty
from apps.core.ids import new_id
from apps.core.problems import Problem, invalid
from apps.events import log
from apps.events.models import Thread
from apps.runs.models import Run, WaitingOn
from apps.sandboxes import replicas
from apps.sandboxes.models import Workspace
from apps.storage import checkpoints
from apps.storage.models import Checkpoint, Part, Progress
from apps.vault.giving import inherit_masks
from apps.vault.models import Received

#: A fork must not push to the branch, or post in the conversation, of the thread that it came from.
NOT_FORKED = ("publish", "branch", "notify", "uploads")
_up_since = time.monotonic()

add_field("checkpoint", serializers.UUIDField(required=False, help_text="Start a new thread from it."), inherited=False)


def fork(actor: Actor, checkpoint: Checkpoint, request: Any, *, key: str | None) -> Accepted:
    """A new thread with the checkpoint's files, its engine's memory and its thread's settings."""
    if not isinstance(request, dict):
        raise Problem(400, "invalid", "The body must be a JSON object, as for a run.")
    known = RunRequest().fields.keys() - NOT_FORKED
    inherited = {name: value for name, value in checkpoint.thread.settings.items() if name in known}
    if request.get("engine", inherited["engine"]) != inherited["engine"]:
        inherited.pop("model", None)
    return accept_run_command(actor, {**inherited, **request, "checkpoint": str(checkpoint.id)}, source="api", key=key)


@admit
def check_source(batch: Batch, actor: Actor, settled: dict[str, Any], thread: Thread | None) -> None:
    if "checkpoint" not in settled:
        return
    if thread:
        # A retry sends the first request again, and the thread has its own copy by then.
        if not Run.objects.filter(thread_id=thread.id, position=1, settings__checkpoint=settled["checkpoint"]).exists():
            raise invalid("checkpoint", "A checkpoint starts a new thread, so it cannot go with thread_id.")
        return
    saved = Checkpoint.objects.filter(organization_id=actor.organization_id, status=Progress.SAVED)
    # Locked, so that its archive cannot be removed before the fork's copy of the row is committed.
    if not saved.filter(id=settled["checkpoint"]).select_for_update().first():
        raise invalid("checkpoint", "There is no such saved checkpoint. A thread keeps only its newest.")


@run_accepted
def copy_source(batch: Batch, actor: Actor, run: Run) -> None:
    if "checkpoint" not in run.settings or run.position > 1:
        return
    copy = Checkpoint.objects.get(id=run.settings["checkpoint"])
    source, parts = copy.thread_id, list(copy.parts.all())
    copy.id, copy.thread_id, copy.as_of, copy.pause = new_id(), run.thread_id, None, False
    copy.save(force_insert=True)
    Part.objects.bulk_create(Part(checkpoint=copy, number=each.number, blob_id=each.blob_id) for each in parts)
    # Its secrets may be in the files. They are copied now, since the source may be deleted before the fork starts.
    inherit_masks(batch, Run.objects.filter(thread_id=source).latest("position"), run)
    secrets = Received.objects.filter(thread_id=source).values_list("encrypted_value", flat=True)
    Received.objects.bulk_create(Received(thread_id=run.thread_id, encrypted_value=each) for each in secrets)


def loss(thread_id: Any, saved: Checkpoint | None) -> dict[str, Any] | None:
    """The warning for a thread whose workspace is not there, if runs have worked in it since its checkpoint."""
    # A run that was declined has one frame, its seal.
    worked = Run.objects.filter(thread_id=thread_id, watermark__gt=1, finished_at__isnull=False)
    if saved and saved.as_of:
        worked = worked.filter(finished_at__gt=saved.as_of)
    if not (count := worked.count()):
        return None
    origin = f"its checkpoint of {saved.saved_at:%Y-%m-%d %H:%M} UTC" if saved else "an empty one, with no checkpoint"
    lost = f"{count} runs" if count > 1 else "1 run"
    message = f"The workspace was lost, so the thread goes on from {origin}. The files and memory of {lost} are gone."
    return {"code": "workspace_lost", "message": message, "checkpoint_id": saved and str(saved.id), "runs_lost": count}


def _stranded() -> QuerySet[Workspace]:
    """Workspaces that something waits for, on machines that have no server."""
    wanted = Run.objects.filter(waiting_on=WaitingOn.CAPACITY).values("thread_id")
    away = Workspace.objects.filter(~Exists(replicas.present().filter(machine=OuterRef("machine"))), abandoned=False)
    return away.filter(thread_id__in=wanted.union(checkpoints.pending().values("thread_id"), all=True))


@duty("stranded", every=10, pending=sql.any_of(_stranded))
def leave_lost_machines() -> None:
    """A checkpointed thread moves at once. One with unsaved work waits for its machine until the recovery deadline."""
    patience = timedelta(seconds=settings.RECOVERY_DEADLINE)
    # When a whole installation boots, the first machine to be up must not give up on the others.
    attentive = time.monotonic() - _up_since > settings.RECOVERY_DEADLINE
    for workspace in _stranded()[:200]:
        with open_batch() as batch:
            thread_id = workspace.thread_id
            if not log.lock_threads(batch, [thread_id]) or checkpoints.standing(thread_id):
                continue
            unsaved = loss(thread_id, checkpoints.latest(thread_id))
            if not unsaved or (attentive and not replicas.present(patience).filter(machine=workspace.machine).exists()):
                Workspace.objects.filter(id=workspace.id).update(abandoned=True, discarded=not unsaved)
                batch.wake("capacity")
