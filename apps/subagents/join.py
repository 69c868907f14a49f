"""Tells a parent that its children have ended, and answers the calls that wait for them."""

from typing import Any, NamedTuple
from uuid import UUID

from apps.artifacts.models import Artifact
from apps.artifacts.publish import facts
from apps.core import outbox
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.models import OutboxRow
from apps.core.problems import Problem
from apps.core.text import clip
from apps.engines.translate import Frame
from apps.runs import state
from apps.runs.finalize import run_finished
from apps.runs.ingest import on_frame
from apps.runs.models import Run, WaitingOn
from apps.sandboxes.gateway import answer
from apps.sandboxes.models import GatewayCall
from apps.subagents import budget
from apps.subagents.models import Child, Where

CHILD_FINISHED = "child.finished"
RESULT_IN_EVENT = 1000
RESULTS_KEPT = 256 * 1024  # Characters, shared among the children in one answer.
ARTIFACTS_LISTED = 200


class Place(NamedTuple):
    """Enough of a run to lock it."""

    id: UUID
    thread_id: UUID


def chosen(parent: Run, ids: list[str] | None) -> list[Child]:
    """The parent's children with these ids, or all of them."""
    rows = Child.objects.filter(organization_id=parent.organization_id, parent_id=parent.id).order_by("id")
    children = {child.id: child for child in rows}
    if ids is None:
        return list(children.values())
    if unknown := [each for each in ids if UUID(each) not in children]:
        raise Problem(404, "unknown_child", f"This run has no child {unknown[0]}.")
    return [children[each] for each in dict.fromkeys(map(UUID, ids))]


def awaited(parent: Run, ids: list[str] | None) -> list[Child]:
    children = chosen(parent, ids)
    parallel = [child for child in children if child.where == Where.OWN_THREAD]
    if len(parallel) < len(children) and (ids or not parallel):
        raise Problem(
            409, "would_deadlock", "A child in this thread starts after this run ends, so it cannot be awaited."
        )
    return parallel


def outcomes(children: list[Child]) -> dict[str, Any]:
    ids = [child.id for child in children]
    runs = Run.objects.only("thread_id", "status", "result", "failure", "usage").in_bulk(ids)
    files = list(
        Artifact.objects.filter(run_id__in=ids, listed=True).select_related("blob").order_by("id")[:ARTIFACTS_LISTED]
    )

    def outcome(child: Child, run: Run) -> dict[str, Any]:
        return {
            **{"id": str(run.id), "thread_id": str(run.thread_id), "title": child.title, "status": run.status},
            "result": run.result and clip(run.result, RESULTS_KEPT // len(ids)),
            "failure": run.failure,
            "usage": run.usage,
            "artifacts": [facts(file) for file in files if file.run_id == run.id],
        }

    return {"children": [outcome(child, runs[child.id]) for child in children if child.id in runs]}


def settle_waits(batch: Batch, parent: Run) -> None:
    """Answer each waiting call whose children have all ended. While one is left, the parent lends its place."""
    waiting = False
    for call in GatewayCall.objects.filter(
        run_id=parent.id, name="wait_for_children", performed=True, answer__isnull=True
    ):
        children = [child for child in chosen(parent, call.arguments.get("ids")) if child.where == Where.OWN_THREAD]
        if all(child.reported for child in children):
            answer(batch, parent, call.id, result=outcomes(children))
        else:
            waiting = True
    parent.translator["joining"] = waiting
    batch.update(parent)
    _show_waiting(batch, parent)


def _show_waiting(batch: Batch, parent: Run) -> None:
    reason = WaitingOn.CHILDREN.value if parent.translator["joining"] else None
    if parent.waiting_on == WaitingOn.RECONCILE:
        parent.translator["was_waiting_on"] = reason
    elif parent.waiting_on in (None, WaitingOn.CHILDREN) or reason:
        state.wait_on(batch, parent, reason)
    if reason:
        batch.wake("capacity")


@on_frame["answered"]
def keep_lending(batch: Batch, run: Run, frame: Frame) -> None:
    """Another call, made beside the wait, may have cleared `waiting_on` as it ended."""
    if run.translator.get("joining") and not run.waiting_on:
        _show_waiting(batch, run)


@run_finished
def report_later(batch: Batch, run: Run) -> None:
    if above := run.translator.get("child"):
        said = {"child_id": str(run.id), "thread_id": str(run.thread_id), "status": run.status, "failure": run.failure}
        payload = {
            "parent": [above["parent_id"], above["thread_id"]],
            "said": {**said, "result": run.result and clip(run.result, RESULT_IN_EVENT)},
            "taken": budget.taken(run),
        }
        outbox.enqueue(batch, "report_child", payload, organization_id=run.organization_id)


@outbox.local("report_child")
def report(batch: Batch, rows: list[OutboxRow]) -> None:
    places = [Place(*map(UUID, row.payload["parent"])) for row in rows]
    parents = {str(run.id): run for run in state.lock_runs(batch, places)}
    for row in rows:
        said = row.payload["said"]
        Child.objects.filter(id=said["child_id"]).update(reported=True, workspace=None, held=row.payload["taken"])
        if parent := parents.get(row.payload["parent"][0]):
            state.emit(batch, parent, CHILD_FINISHED, said)
    for parent in parents.values():
        if not parent.ended:
            budget.recount(batch, parent)
            settle_waits(batch, parent)
        crash_point("report_child.before_commit")
