"""What changed between two revisions, line by line. A spreadsheet's lines are its rows."""

from bisect import bisect
from collections import Counter
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from apps.workpieces import sheets
from apps.workpieces.models import Revision

CONTEXT = 2
#: difflib takes at least the product of the two lengths, so longer texts are matched by their unique lines.
MAX_PAIRS = 100_000


class Line(NamedTuple):
    place: str
    text: str


def changes(old: Revision, new: Revision) -> list[dict[str, str]]:
    """Each has an `op` (`same`, `removed` or `added`), a `place` and its `text`."""
    before, after = _lines(old.content), _lines(new.content)
    if old.title != new.title:
        before, after = [Line("title", old.title), *before], [Line("title", new.title), *after]
    steps = align(before, after)
    edits = (number for number, (op, _) in enumerate(steps) if op != "same")
    near = {number + offset for number in edits for offset in range(-CONTEXT, CONTEXT + 1)}
    return [{"op": op, **line._asdict()} for number, (op, line) in enumerate(steps) if number in near]


def align(before: list[Line], after: list[Line]) -> list[tuple[str, Line]]:
    a, b = [line.text for line in before], [line.text for line in after]
    steps: list[tuple[str, Line]] = []
    i = j = 0
    for next_i, next_j in [*_anchors(a, b), (len(a), len(b))]:
        while i < next_i and j < next_j and a[i] == b[j]:
            steps.append(("same", after[j]))
            i, j = i + 1, j + 1
        tail = 0
        while i < next_i - tail and j < next_j - tail and a[next_i - tail - 1] == b[next_j - tail - 1]:
            tail += 1
        steps += [("removed", line) for line in before[i : next_i - tail]]
        steps += [("added", line) for line in after[j : next_j - tail]]
        steps += [("same", line) for line in after[next_j - tail : next_j]]
        i, j = next_i, next_j
    return steps


def _anchors(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    """Pairs of equal lines, in order on both sides."""
    if len(a) * len(b) <= MAX_PAIRS:
        return [(block.a, block.b) for block in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()]
    in_a, in_b = Counter(a), Counter(b)
    unique = {text: j for j, text in enumerate(b) if in_a[text] == in_b[text] == 1}
    # The longest rising sequence, by patience sorting. Each entry links to the one before it.
    piles: list[tuple[int, int, Any]] = []
    for i, text in enumerate(a):
        if text in unique:
            at = bisect(piles, unique[text], key=lambda entry: entry[1])
            piles[at : at + 1] = [(i, unique[text], piles[at - 1] if at else None)]
    pairs, entry = [], piles[-1] if piles else None
    while entry:
        pairs.append(entry[:2])
        entry = entry[2]
    return pairs[::-1]


def _lines(content: Any) -> list[Line]:
    if isinstance(content, str):
        return [Line(str(number), text) for number, text in enumerate(content.split("\n"), 1)]
    lines = []
    for sheet in content:
        lines.append(Line("sheet", f"[{sheet['name']}]"))
        for number, row in enumerate(sheet["rows"], 1):
            cells = (sheets.typed(cell).replace("|", "\\|") for cell in row)
            lines.append(Line(f"{sheet['name']}!{number}", " | ".join(cells)))
    return lines
