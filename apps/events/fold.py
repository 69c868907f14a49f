"""Folds a run's events into its transcript: a short list of events that a page shows the same way.

Neighbouring deltas are joined, a tool's output is kept in one piece, and a plan or usage figure replaces the one
before. Past the caps, the oldest text goes first. The log always has all of it.
"""

from typing import Any

import msgspec

from apps.core import kinds

MAX_BYTES = 256 * 1024
MAX_ITEMS = 1000
TOOL_OUTPUT_KEPT = 16 * 1024
TEXT_PER_ITEM = 16 * 1024

Item = dict[str, Any]


class Fold:
    def __init__(self, items: list[Item], *, truncated: bool = False) -> None:
        self.truncated = truncated
        self._items = {self._place(item): item for item in items}
        self._added = 0

    def add(self, event: Item) -> None:
        kind, data = event["kind"], event["data"]
        if kind in kinds.LIFECYCLE:
            return
        item = {"cursor": event["cursor"], "kind": kind, "at": event["at"], "data": dict(data)}
        place = self._place(item)
        last = next(reversed(self._items.values()), None)
        if kind == kinds.TOOL_OUTPUT:
            kept = self._items.setdefault(place, {**item, "data": {**data, "text": ""}})["data"]
            text = kept["text"] + data["text"]
            if len(text) > TOOL_OUTPUT_KEPT:
                kept["omitted"] = kept.get("omitted", 0) + len(text) - TOOL_OUTPUT_KEPT
            kept["text"] = text[-TOOL_OUTPUT_KEPT:]
        elif kind in kinds.STREAMED and last and last["kind"] == kind and len(last["data"]["text"]) < TEXT_PER_ITEM:
            last["data"]["text"] += data["text"]
        else:
            self._items.pop(place, None)
            self._items[place] = item
            self._added += 1
            if self._added % 100 == 0:
                self.items()

    def items(self) -> list[Item]:
        size = 0
        for count, (place, item) in enumerate(reversed(list(self._items.items()))):
            size += len(msgspec.json.encode(item))
            if count >= MAX_ITEMS or size > MAX_BYTES:
                del self._items[place]
                self.truncated = True
        return list(self._items.values())

    @staticmethod
    def _place(item: Item) -> object:
        if item["kind"] == kinds.TOOL_OUTPUT:
            return "output", item["data"]["tool_id"]
        return item["kind"] if item["kind"] in kinds.SUPERSEDING else item["cursor"]
