"""The order in which waiting runs get sandboxes."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from uuid import UUID


class Share(NamedTuple):
    """Whose capacity something uses, from the widest to the narrowest."""

    organization_id: UUID
    member_id: UUID | None
    lane: UUID


class Waiting(NamedTuple):
    id: UUID
    thread_id: UUID
    share: Share


class Fairness:
    """Whoever holds least goes first, at each level in turn. Among equals, whoever was served longest ago."""

    def __init__(self) -> None:
        self._served: dict[tuple[object, ...], int] = {}
        self._clock = itertools.count(1)

    def order(self, waiting: Iterable[Waiting], busy: Iterable[Share]) -> Iterator[Waiting]:
        """Taking a run from the iterator counts as serving it."""
        held = Counter(level for share in busy for level in _levels(share))
        lines: dict[Share, list[Waiting]] = {}
        for run in sorted(waiting, key=lambda run: run.id, reverse=True):
            lines.setdefault(run.share, []).append(run)

        def rank(share: Share) -> tuple[object, ...]:
            return *((held[level], self._served.get(level, 0)) for level in _levels(share)), lines[share][-1].id

        while lines:
            share = min(lines, key=rank)
            held.update(_levels(share))
            self._served.update(dict.fromkeys(_levels(share), next(self._clock)))
            run = lines[share].pop()
            if not lines[share]:
                del lines[share]
            yield run


def _levels(share: Share) -> list[tuple[object, ...]]:
    return [share[:1], share[:2], share[:3]]
