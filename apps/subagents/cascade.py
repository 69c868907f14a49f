"""Cancelling a run cancels all the runs below it."""

from django.db.models import Q, QuerySet

from apps.commands.cancel import cancel
from apps.core import outbox
from apps.core.batch import Batch
from apps.core.models import OutboxRow
from apps.runs import state
from apps.runs.finalize import run_finished
from apps.runs.models import Run, Status
from apps.subagents.budget import is_parent
from apps.subagents.models import Child


def cancel_later(batch: Batch, parent: Run, ids: list[str]) -> None:
    """These runs, if they are children, and all below them."""
    outbox.enqueue(batch, "cancel_children", {"ids": ids}, organization_id=parent.organization_id)


@run_finished
def cascade(batch: Batch, run: Run) -> None:
    if is_parent(run) and (run.cancel_requested_at or run.status == Status.CANCELLED):
        # The next in this thread has been dispatched, and its prompt would go out with this commit.
        _cancel(batch, Child.objects.filter(parent_id=run.id, thread_id=run.thread_id))
        cancel_later(batch, run, [str(run.id)])


@outbox.local("cancel_children")
def cancel_requested(batch: Batch, rows: list[OutboxRow]) -> None:
    ids = [each for row in rows for each in row.payload["ids"]]
    _cancel(batch, Child.objects.filter(Q(id__in=ids) | Q(lineage__overlap=ids)))


def _cancel(batch: Batch, children: QuerySet[Child]) -> None:
    """Newest first, so that ending one never starts another."""
    for run in state.lock_runs(batch, children.filter(reported=False).order_by("-id")):
        cancel(batch, run)
