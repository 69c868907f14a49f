"""Deletes a thread, with all that any app keeps about it. Its idempotency keys stay, so that none runs again."""

from functools import cache
from typing import Any
from uuid import UUID

import pgtrigger
from django.apps import apps
from django.db import models
from django.db.models import Q, QuerySet

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.artifacts.models import Blob
from apps.commands.models import Command
from apps.core import outbox
from apps.core.batch import Batch, open_batch
from apps.core.models import OutboxRow
from apps.events.models import Event, Thread
from apps.runs.models import FrameBlock, Run
from apps.sandboxes import lifecycle
from apps.sandboxes.models import Sandbox, Workspace
from apps.schedules.models import Schedule
from apps.storage import checkpoints
from apps.storage.models import Checkpoint

PURGE = "purge_log"
EVENTS_PER_PURGE = 50_000
#: Rows that other code removes: the log in pieces, and sandboxes and workspaces once their files have gone.
REMOVED_LATER = (Event, FrameBlock, Sandbox, Workspace)
#: The hot tables name a thread or a run without a foreign key.
PLAIN_COLUMNS: dict[type[models.Model], str] = {Thread: "thread_id", Run: "run_id"}


def delete_thread(actor: Actor, thread: Thread) -> None:
    with open_batch() as batch:
        delete(batch, checkpoints.lock_idle_thread(batch, thread.id), actor=actor)


def delete(batch: Batch, thread: Thread, *, actor: Actor) -> None:
    """For a locked thread with no open run."""
    if sandbox := checkpoints.standing(thread.id):
        lifecycle.end(batch, sandbox, "its thread was deleted")
    lifecycle.discard(batch, Workspace.objects.filter(thread_id=thread.id))
    checkpoints.drop(Checkpoint.objects.filter(thread_id=thread.id))
    run_ids = [str(each) for each in Run.objects.filter(thread_id=thread.id).values_list("id", flat=True)]
    Command.objects.filter(id__in=run_ids, key=None).delete()
    Command.objects.filter(id__in=run_ids).update(request={})
    about_it = Q(payload__run_id__in=run_ids) | Q(payload__thread_id=str(thread.id))
    owed = OutboxRow.objects.filter(about_it, organization_id=thread.organization_id)
    # One that is being done may be waiting for this thread's lock.
    OutboxRow.objects.filter(id__in=owed.select_for_update(skip_locked=True).values("id")).delete()
    _delete_with_dependents(Thread.objects.filter(id=thread.id))
    _purge_later(batch, thread.organization_id, {"thread": str(thread.id), "runs": run_ids, "cursor": thread.cursor})
    batch.wake(f"organization:{thread.organization_id}")
    audit(actor, "thread.deleted", thread.id, runs=len(run_ids))


@cache
def _references(target: type[models.Model]) -> list["models.Field[Any, Any]"]:
    fields = (each for model in apps.get_models(include_auto_created=True) for each in model._meta.concrete_fields)
    named = PLAIN_COLUMNS.get(target)
    found = (each for each in fields if each.related_model is target or (each.name == named and not each.is_relation))
    return [each for each in found if each.model not in REMOVED_LATER]


def _outlives(field: "models.Field[Any, Any]") -> bool:
    """A row whose reference may be null outlives what it refers to, unless it cascades or its model says so."""
    cascades = getattr(field.remote_field, "on_delete", None) is models.CASCADE
    return field.null and not cascades and not getattr(field.model, "DELETED_WITH_THREAD", False)


def _delete_with_dependents(rows: QuerySet[Any]) -> None:
    if not rows.exists():
        return
    model: Any = rows.model
    for field in _references(model):
        dependents = field.model._base_manager.filter(**{f"{field.attname}__in": rows.values("pk")})
        if field.model is Schedule:
            # A schedule is locked before a thread. Whoever has it may be waiting for this one, and will find it gone.
            dependents = Schedule.objects.filter(id__in=dependents.select_for_update(skip_locked=True).values("id"))
        if _outlives(field):
            dependents.update(**{field.attname: None})
        else:
            _delete_with_dependents(dependents)
    for field in rows.model._meta.concrete_fields:
        if field.related_model is Blob:
            checkpoints.release(rows.values(field.attname))
    rows.delete()


def _purge_later(batch: Batch, organization_id: UUID, left: dict[str, Any]) -> None:
    outbox.enqueue(batch, PURGE, left, organization_id=organization_id)


@outbox.local(PURGE)
def purge_log(batch: Batch, rows: list[OutboxRow]) -> None:
    """A piece at a time, from the end. Nothing can reach these rows any more, since their thread has gone."""
    budget = EVENTS_PER_PURGE
    with pgtrigger.ignore("events.Event:events_never_change", "runs.FrameBlock:frames_never_change"):
        for row in rows:
            left = row.payload
            keep = max(0, left["cursor"] - budget)
            budget -= left["cursor"] - keep
            Event.objects.filter(thread_id=left["thread"], cursor__gt=keep, cursor__lte=left["cursor"]).delete()
            if keep:
                _purge_later(batch, row.organization_id, {**left, "cursor": keep})
            else:
                FrameBlock.objects.filter(run_id__in=left["runs"]).delete()
