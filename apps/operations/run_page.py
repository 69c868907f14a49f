"""What the admin shows of one run."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import islice, pairwise
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from apps.commands.models import Command
from apps.core import kinds
from apps.core.text import clip
from apps.events.models import Event
from apps.operations.dashboard import span
from apps.runs.frames import frames_after
from apps.runs.models import Run

ROWS = 100
ROW_TEXT = 4000
_COLOUR = re.compile(r"\x1b\[[\d;]*m")

#: A number, a time, a kind and some JSON.
Row = tuple[int, str, str, str]


def _events(run: Run, after: int) -> QuerySet[Event]:
    own = Event.objects.filter(thread_id=run.thread_id, run_id=run.id, cursor__gt=max(after, run.position - 1))
    return (own.filter(cursor__lte=run.last_cursor) if run.last_cursor else own).order_by("cursor")


def _event_rows(events: QuerySet[Event]) -> Iterable[Row]:
    for event in map(json.loads, events.values_list("body", flat=True)[: ROWS + 1]):
        yield event["cursor"], event["at"][11:23], event["kind"], json.dumps(event["data"], ensure_ascii=False)


RECORDS: dict[str, Callable[[Run, int], Iterable[Row]]] = {
    "events": lambda run, after: _event_rows(_events(run, after)),
    "frames": lambda run, after: ((number, "", "", line) for number, line in frames_after(run.id, after)),
    "probes": lambda run, after: _event_rows(_events(run, after).filter(kind=kinds.RUN_RECONCILING)),
}


def records(run: Run, name: str, after: int) -> dict[str, Any]:
    rows = [(*row[:3], clip(row[3], ROW_TEXT)) for row in islice(RECORDS[name](run, after), ROWS + 1)]
    return {"rows": rows[:ROWS], "next": rows[ROWS - 1][0] if len(rows) > ROWS else None}


def phases(run: Run) -> list[dict[str, Any]]:
    """Where its time went. A phase that the run never reached is left out."""
    began = run.started_at and _events(run, run.first_cursor or 0).filter(kind=kinds.RUN_STARTED).first()
    marks = {
        "Queued": run.created_at,
        "Starting the sandbox": run.started_at,
        "Working": datetime.fromisoformat(json.loads(began.body)["at"]) if began else None,
        "Sealing the record": run.finished_at,
        "": run.sealed_at or timezone.now(),
    }
    reached = [(name, at) for name, at in marks.items() if at]
    seconds = {name: max(0, (end - start).total_seconds()) for (name, start), (_, end) in pairwise(reached)}
    total = sum(seconds.values()) or 1
    return [
        {"name": name, "took": span(took), "share": f"{100 * took / total:.2f}", "number": list(marks).index(name)}
        for name, took in seconds.items()
    ]


def documents(run: Run) -> dict[str, str]:
    command = Command.objects.filter(id=run.id).values("source", "key", "request").first()
    structured = {"Command": command, "Settings": run.settings, "Usage": run.usage, "Metadata": run.metadata}
    texts = {name: json.dumps(value, indent=2, ensure_ascii=False) for name, value in structured.items() if value}
    texts = {"Prompt": run.prompt, "Result": _COLOUR.sub("", run.result or ""), **texts}
    return {name: clip(text, 20_000) for name, text in texts.items() if text}
