"""Keeps each run's folded transcript, so that opening a thread never reads its whole log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from apps.core import sql
from apps.core.duties import duty
from apps.core.text import clip
from apps.events import snapshot
from apps.events.fold import Fold
from apps.events.models import Thread
from apps.runs.models import Run, Status, Transcript
from apps.runs.serializers import describe

SNAPSHOT_RUNS = 20
SNAPSHOT_BYTES = 900 * 1024
SNAPSHOT_TEXT = 64 * 1024
CHECKPOINT_EVENTS = 500
#: Room for what the transaction that accepts a run adds to it, such as the link to its parent.
EVENTS_AT_ACCEPTANCE = 4

_EVENTS = """
    SELECT span.run, event.body FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::bigint[])
        span(run, thread, after, last),
    LATERAL (
        SELECT body FROM events_event
        WHERE thread_id = span.thread AND cursor > span.after AND cursor <= span.last AND run_id = span.run
        ORDER BY cursor
    ) event
"""
_STORE = """
    INSERT INTO runs_transcript SELECT * FROM json_populate_recordset(NULL::runs_transcript, $1)
    ON CONFLICT (run_id) DO UPDATE SET cursor = excluded.cursor, items = excluded.items,
        truncated = excluded.truncated
    WHERE runs_transcript.cursor <= excluded.cursor RETURNING 1
"""


@dataclass
class Folded:
    fold: Fold
    cursor: int


def load(runs: Sequence[Run]) -> dict[UUID, Folded]:
    """The stored transcripts, with an empty one for each run that has none."""
    folded = {run.id: blank(run) for run in runs}
    for stored in Transcript.objects.filter(run_id__in=list(folded)):
        fold = Fold(msgspec.json.decode(stored.items), truncated=stored.truncated)
        folded[stored.run_id] = Folded(fold, stored.cursor)
    return folded


def blank(run: Run) -> Folded:
    return Folded(Fold([]), run.position)


def _spans(run: Run, after: int, end: int) -> list[tuple[int, int]]:
    """Where the run's events can be. While it was queued, its thread may have taken millions from other runs."""
    began = end if run.first_cursor is None else run.first_cursor
    both = [(after, min(run.position + EVENTS_AT_ACCEPTANCE, began)), (max(after, began), end)]
    return [(first, last) for first, last in both if last > first]


def catch_up(folded: dict[UUID, Folded], runs: Sequence[Run], heads: dict[UUID, int]) -> None:
    """Fold in the runs' later events. `heads` has the cursor of each thread with a run that has not ended."""
    ends = {run: run.last_cursor or heads[run.thread_id] for run in runs}
    spans = [(r.id, r.thread_id, *span) for r, end in ends.items() for span in _spans(r, folded[r.id].cursor, end)]
    if spans:
        for run_id, body in sql.stream(_EVENTS, *map(sql.array, zip(*spans, strict=True))):
            folded[run_id].fold.add(msgspec.json.decode(body))
    for run_id, _, _, end in spans:
        folded[run_id].cursor = end


def store(folded: dict[UUID, Folded]) -> None:
    rows = []
    for run_id, each in folded.items():
        items = msgspec.json.encode(each.fold.items()).decode()
        rows.append({"run_id": run_id, "cursor": each.cursor, "items": items, "truncated": each.fold.truncated})
    sql.fetch(_STORE, msgspec.json.encode(rows).decode())


def _far_behind() -> QuerySet[Run]:
    stored = Subquery(Transcript.objects.filter(run_id=OuterRef("id")).values("cursor"))
    running = Run.objects.filter(status=Status.RUNNING).annotate(head=F("thread__cursor"))
    return running.filter(head__gt=Coalesce(stored, "first_cursor") + CHECKPOINT_EVENTS)


@duty("transcripts", every=2, pending=sql.any_of(_far_behind))
def checkpoint_long_runs() -> None:
    for run in _far_behind():
        folded = load([run])
        catch_up(folded, [run], {run.thread_id: vars(run)["head"]})
        store(folded)


@snapshot.section
def newest_runs(thread: Thread, before: int | None) -> dict[str, Any]:
    """Oldest first. Fewer than twenty if they are large, but always the newest."""
    earlier = thread.runs.all() if before is None else thread.runs.filter(position__lt=before)
    runs = list(earlier.order_by("-position")[:SNAPSHOT_RUNS])
    folded = load(runs)
    catch_up(folded, runs, {thread.id: thread.cursor})
    shown: list[dict[str, Any]] = []
    size = 0
    for run in runs:
        fold = folded[run.id].fold
        entry = {**describe(run), "transcript": fold.items(), "truncated": fold.truncated}
        entry |= {name: clip(entry[name], SNAPSHOT_TEXT) for name in ("prompt", "result") if entry[name]}
        size += len(msgspec.json.encode(entry))
        if shown and size > SNAPSHOT_BYTES:
            break
        shown.append(entry)
    first = shown[-1]["position"] if shown else 0
    # A thread begins with a run, whose acceptance is its first event.
    return {"runs": shown[::-1], "older": first if first > 1 else None}
