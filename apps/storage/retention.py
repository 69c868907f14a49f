"""Checkpoints idle workspaces, removes old ones once they are saved, and deletes old threads where asked."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.models import Organization, Role
from apps.core.batch import Batch, open_batch
from apps.core.duties import duty
from apps.core.problems import Problem
from apps.events.models import Thread
from apps.runs.models import OPEN
from apps.sandboxes.models import Workspace
from apps.storage import checkpoints, deletion
from apps.storage.models import Checkpoint, Progress, Retention
from apps.tools.models import Task

THREADS_PER_PASS = 200
TASKS_PER_PASS = 20_000
PASS_SECONDS = 30
RETRY_AFTER = timedelta(hours=1)


def policy(organization_id: UUID) -> Retention:
    return Retention.objects.filter(organization_id=organization_id).first() or Retention(
        organization_id=organization_id
    )


@duty("retention", every=60)
def apply_retention() -> None:
    chosen = {each.organization_id: each for each in Retention.objects.all()}
    deadline = time.monotonic() + PASS_SECONDS
    # In random order, so that a pass that runs out of time does not always leave out the same ones.
    for organization_id in Organization.objects.order_by("?").values_list("id", flat=True):
        if time.monotonic() > deadline:
            return
        _apply(chosen.get(organization_id) or Retention(organization_id=organization_id))


def _apply(kept: Retention) -> None:
    def idle_for(**span: int) -> QuerySet[Thread]:
        threads = Thread.objects.filter(organization_id=kept.organization_id).exclude(status__in=OPEN)
        return threads.filter(active_at__lt=timezone.now() - timedelta(**span))

    of_thread = Checkpoint.objects.filter(thread_id=OuterRef("id"))
    tried = of_thread.filter(status=Progress.FAILED, created_at__gt=timezone.now() - RETRY_AFTER)
    housed = Exists(Workspace.objects.filter(thread_id=OuterRef("id"), abandoned=False))
    savable = housed & ~Exists(of_thread.filter(status=Progress.PENDING)) & ~Exists(tried)
    if kept.history_days:
        actor = Actor(kept.organization_id, None, "retention", Role.OWNER)
        _each(idle_for(days=kept.history_days), partial(deletion.delete, actor=actor))
        _forget_tasks(kept.organization_id, timezone.now() - timedelta(days=kept.history_days))
    if kept.workspace_days:
        _each(idle_for(days=kept.workspace_days).filter(savable), partial(checkpoints.request, pause=True))
    if kept.checkpoint_minutes:
        changed = ~Exists(of_thread.filter(status=Progress.SAVED, as_of=OuterRef("active_at")))
        due = idle_for(minutes=kept.checkpoint_minutes).filter(savable & changed)
        _each(due, partial(checkpoints.request, pause=False))


def _forget_tasks(organization_id: UUID, before: datetime) -> None:
    """Those that belong to no thread. One with an idempotency key stays, so that it can never run again."""
    old = Task.objects.filter(organization_id=organization_id, thread_id=None, key="", finished_at__lt=before)
    Task.objects.filter(id__in=old.order_by("id").values("id")[:TASKS_PER_PASS]).delete()


def _each(threads: QuerySet[Thread], do: Callable[[Batch, Thread], object]) -> None:
    for seen in threads[:THREADS_PER_PASS]:
        with suppress(Problem, Thread.DoesNotExist), open_batch() as batch:
            thread = checkpoints.lock_idle_thread(batch, seen.id)
            if thread.active_at == seen.active_at:
                do(batch, thread)
