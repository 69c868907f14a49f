"""Stores the frames that keepers send, with their events, in one transaction."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from apps.core import kinds
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.hooks import Hook
from apps.engines.translate import Frame, read_frame, translate
from apps.events import log
from apps.runs import state
from apps.runs.finalize import finalize
from apps.runs.models import FrameBlock, Run

#: By frame type. Called once for each frame, in the transaction that stores it, after the events before it.
on_frame: dict[str, Hook[Callable[[Batch, Run, Frame], None]]] = defaultdict(Hook)


@dataclass(frozen=True, slots=True)
class Delivery:
    sandbox_id: UUID
    thread_id: UUID
    run_id: UUID
    first: int
    lines: list[str]


class Gap(Exception):
    """The frames before these are not stored, so the keeper must send them again."""


def ingest(batch: Batch, deliveries: list[Delivery]) -> list[Gap | None]:
    threads = log.lock_threads(batch, [delivery.thread_id for delivery in deliveries])
    results: list[Gap | None] = []
    for delivery in deliveries:
        thread = threads.get(delivery.thread_id)
        run = state.next_in_line(batch, thread) if thread else None
        # Anything else is a resend for a run that has ended, or is not this generation's to report.
        ours = run and (run.id, run.sandbox_id) == (delivery.run_id, delivery.sandbox_id)
        results.append(_store(batch, run, delivery) if run and ours else None)
    crash_point("ingest.before_commit")
    return results


def _store(batch: Batch, run: Run, delivery: Delivery) -> Gap | None:
    known = run.watermark + 1 - delivery.first
    if known < 0:
        return Gap()
    if lines := delivery.lines[known:]:
        block = {"run_id": run.id, "first": run.watermark + 1, "last": run.watermark + len(lines)}
        batch.insert_row(FrameBlock, {**block, "lines": "\n".join(lines)})
        batch.update(run)
        plain: list[Frame] = []
        for frame in map(read_frame, lines):
            run.watermark += 1
            plain.append(frame)
            if hooks := on_frame.get(str(frame.get("type"))):
                _publish(batch, run, plain)
                for react in hooks:
                    react(batch, run, frame)
        _publish(batch, run, plain)
    return None


def _publish(batch: Batch, run: Run, frames: list[Frame]) -> None:
    drafts = list(translate(run.translator, frames))
    frames.clear()
    log.append(batch, state.thread_of(batch, run), run.id, drafts)
    for kind, data in drafts:
        if kind == kinds.USAGE_UPDATED:
            run.usage = data


@on_frame["seal"]
def _seal(batch: Batch, run: Run, frame: Frame) -> None:
    run.seal_frame = run.watermark
    finalize(batch, run, frame["status"], failure=frame.get("failure"), result=frame.get("result"))
    crash_point("finalize.before_commit")
    batch.after_commit(lambda: crash_point("finalize.after_commit"))
