"""Finds secrets in text, whole or in pieces, as they are and in the encodings that programs commonly print."""

import base64
import html
import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from urllib.parse import quote, quote_plus

MASK = "[masked]"
#: This much of the start or end of a secret is masked where the rest has been cut off.
FRAGMENT = 8
#: Lines of a longer secret are masked by themselves from this length. Shorter ones, such as `}`, are everywhere.
LINE = 16
Span = tuple[int, int]


def spellings(value: str) -> Iterator[str]:
    value = value.strip()
    yield value
    if len(value) >= LINE:
        yield value.lower()  # As in a host name.
    yield from (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
    yield from (quote(value), quote(value, safe=""), quote_plus(value))
    yield from (html.escape(value), html.escape(value, quote=False))
    yield from (line for line in map(str.strip, value.splitlines()) if len(line) >= LINE)
    # In base64 it can start at any of three places in a group. The letters at each end depend on its neighbours.
    for offset, skipped in enumerate((0, 2, 3)):
        data = bytes(offset) + value.encode()
        if len(core := base64.b64encode(data).decode()[skipped : len(data) * 4 // 3]) >= FRAGMENT:
            yield core


class Masker:
    def __init__(self) -> None:
        self.forms: set[str] = set()
        self._starts: set[str] = set()

    def add(self, forms: Iterable[str]) -> None:
        for form in set(filter(None, forms)) - self.forms:
            self.forms.add(form)
            self._starts.update(form[:length] for length in range(1, min(len(form), FRAGMENT)))

    def mask(self, text: str) -> str:
        return cover(text, self.spans(text))

    def mask_cut(self, text: str) -> str:
        """For text that may have been shortened, at either end, in the middle of a secret."""
        spans, end = self.spans(text), len(text.removesuffix("…"))
        if end - (start := self.unfinished(text[:end])) >= FRAGMENT:
            spans.append((start, end))
        return cover(text, [*spans, *self._endings(text)])

    def mask_start(self, text: str) -> str:
        """For text whose start may have been lost, in the middle of a secret."""
        lost = [span for span in self._endings(text) if span[0] == 0]
        return cover(text, lost + self.spans(text)) if lost else text

    def _endings(self, text: str) -> Iterator[Span]:
        for form in self.forms:
            if len(form) > FRAGMENT and (found := text.find(form[-FRAGMENT:])) >= 0:
                end = found + FRAGMENT
                pairs = zip(reversed(text[:end]), reversed(form), strict=False)
                yield end - sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)), end

    def spans(self, text: str) -> list[Span]:
        found = []
        for form in self.forms:
            start = text.find(form)
            while start >= 0:
                end = start + len(form)
                # The last match that overlaps this one, so that a long run of one letter takes linear time.
                while (later := text.rfind(form, start + 1, end + len(form) - 1)) >= 0:
                    found.append((start, end))
                    start, end = later, later + len(form)
                found.append((start, end))
                start = text.find(form, end)
        return found

    def unfinished(self, text: str) -> int:
        """Where the longest ending of the text starts that more text could make a secret. Its length if none."""
        endings = range(max(0, len(text) - FRAGMENT + 1), len(text))
        first = next((start for start in endings if text[start:] in self._starts), len(text))
        for form in self.forms:
            start = text.find(form[:FRAGMENT], max(0, len(text) - len(form) + 1))
            while 0 <= start < first and not form.startswith(text[start:]):
                start = text.find(form[:FRAGMENT], start + 1)
            if 0 <= start < first:
                first = start
        return first


def cover(text: str, spans: list[Span], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]`, with one mask for each stretch of it that lies in the spans."""
    parts: list[str] = []
    end = len(text) if end is None else end
    for left, right in sorted(spans):
        if right > start and left < end:
            if left > start or not parts:
                parts += [text[start:left], MASK]
            start = right
    return "".join([*parts, text[start:end]])


class Stream:
    """Text that comes in chunks. An ending that could be the start of a secret waits for the next chunk."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self.held = ""
        #: How much of `held` has been let out already. It stays, as the secret may yet be completed.
        self._shown = 0

    def feed(self, chunk: str) -> str:
        text = self.held + chunk
        spans, cut = self._masker.spans(text), self._masker.unfinished(text)
        ready = max([cut, self._shown, *(right for left, right in spans if left < cut)])
        shown = cover(text, spans, self._shown, ready) if ready > self._shown else ""
        self.held, self._shown = text[cut:], ready - cut
        return shown

    def flush(self) -> str:
        """Let out what waits, since something else must come after it."""
        spans = [(0, len(self.held))] if len(self.held) >= FRAGMENT else self._masker.spans(self.held)
        shown = cover(self.held, spans, self._shown)
        self._shown = len(self.held)
        return shown
