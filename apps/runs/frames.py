"""Reads a run's native frames back."""

from collections.abc import Iterator
from uuid import UUID

from apps.runs.models import FrameBlock


def frames_after(run_id: UUID, after: int) -> Iterator[tuple[int, str]]:
    """Each frame's number and JSON text."""
    blocks = FrameBlock.objects.filter(run_id=run_id)
    start = blocks.filter(first__lte=after + 1).order_by("-first").values_list("first", flat=True).first() or 1
    while some := list(blocks.filter(first__gte=start).order_by("first")[:20]):
        for block in some:
            yield from ((n, line) for n, line in enumerate(block.lines.split("\n"), block.first) if n > after)
        start = some[-1].last + 1
