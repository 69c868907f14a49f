"""Keeps the diffs that keepers capture."""

from apps.artifacts.models import Blob
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.problems import Problem
from apps.engines.translate import Frame
from apps.events.models import Thread
from apps.repos.models import Diff
from apps.runs import state
from apps.runs.ingest import on_frame
from apps.runs.models import Run

DIFF_CAPTURED = "diff.captured"


@on_frame["diff"]
def _keep(batch: Batch, run: Run, frame: Frame) -> None:
    named = {frame["of_run"], frame["of_thread"]} - {None}
    blobs = {blob.sha256: blob for blob in Blob.objects.filter(organization_id=run.organization_id, sha256__in=named)}
    if blobs.keys() != named:
        message = "The diff was lost while the server was away, but the workspace has the work."
        return state.emit(batch, run, "warning", {"code": "diff_failed", "message": message})
    patch = blobs.get(frame["of_run"])
    place = {"organization_id": run.organization_id, "thread_id": run.thread_id}
    patches = {"of_run": patch, "of_thread": blobs.get(frame["of_thread"])}
    Diff.objects.update_or_create(run_id=run.id, defaults={**place, **patches})
    state.emit(batch, run, DIFF_CAPTURED, {**frame["counts"], "bytes": patch.size if patch else 0})
    crash_point("diff.before_commit")


def of_run(run: Run) -> Blob | None:
    """None if the run changed nothing."""
    if diff := Diff.objects.filter(run_id=run.id).first():
        return diff.of_run
    if not run.settings.get("repos"):
        raise Problem(404, "no_diff", "Only a run with `repos` has a diff.")
    if not run.ended:
        raise Problem(409, "run_not_ended", "The diff is captured when the run ends.")
    raise Problem(404, "no_diff", "No diff was captured for this run. The thread's next diff has any work that it did.")


def of_thread(thread: Thread) -> Blob | None:
    if diff := Diff.objects.filter(thread_id=thread.id).order_by("-id").first():
        return diff.of_thread
    raise Problem(404, "no_diff", "The thread has no diff yet. One is captured when a run with `repos` ends.")
