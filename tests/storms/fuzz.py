"""Coverage-guided fuzzing: `python -m tests.storms.fuzz TARGET -runs=N`, with libFuzzer's own options."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["apps"]):
    from apps.engines.translate import finish, read_frame, translate
    from apps.events.fold import Fold
    from apps.sandboxes.keeper import wire
    from apps.sandboxes.keeper.journal import Journal

KEYS = ["sessionUpdate", "toolCallId", "content", "text", "type", "status", "title", "kind", "entries", "rawOutput"]
KEYS += ["rawInput", "metadata", "exit", "path", "oldText", "newText", "_meta", "terminal_output_delta", "data"]
WORDS = ["pending", "in_progress", "completed", "failed", "content", "diff", "text", "a", "b", "\0"]
UPDATES = ["agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update", "plan", "session_info_update"]


def value(data, depth):
    match data.ConsumeIntInRange(0, 6 if depth else 3):
        case 0 | 1:
            return data.PickValueInList(WORDS)
        case 2:
            return data.ConsumeUnicodeNoSurrogates(8)
        case 3:
            return data.PickValueInList([None, True, 0, -1, 3, 2**70, 1.5])
        case 4:
            return [value(data, depth - 1) for _ in range(data.ConsumeIntInRange(0, 3))]
    return fields(data, depth - 1)


def fields(data, depth):
    return {data.PickValueInList(KEYS): value(data, depth) for _ in range(data.ConsumeIntInRange(0, 6))}


def translator(raw):
    """Whatever an engine sends, the events are storable, and the same wherever the frames are cut into commits."""
    data, lines = atheris.FuzzedDataProvider(raw), []
    while data.remaining_bytes():
        update = {"toolCallId": "a", **fields(data, 4), "sessionUpdate": data.PickValueInList(UPDATES)}
        lines.append(json.dumps({"type": "acp", "message": {"method": "session/update", "params": {"update": update}}}))
    state = {}
    whole = [*translate(state, map(read_frame, lines)), *finish(state, "failed")]
    state, stepwise = {}, []
    for line in lines:
        stepwise += translate(state, [read_frame(line)])
        state = json.loads(json.dumps(state))
    assert whole == [*stepwise, *finish(state, "failed")]
    assert "\0" not in "".join(text for _, data in whole for text in data.values() if isinstance(text, str))
    fold = Fold([])
    for cursor, (kind, told) in enumerate(whole):
        fold.add({"cursor": cursor, "kind": kind, "at": "", "data": told})
    fold.items()


def journal(raw):
    """Whatever a crash leaves on disk, a replay sends a prefix of its whole lines."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(raw)
        replayed, sent = Journal(Path(file.name)), b""
        while replayed.sent.number < replayed.end.number:
            sent += replayed.take()[1] + b"\n"
        assert raw.startswith(sent)
        assert sent.count(b"\n") == replayed.end.number
        replayed.delete()
        Path(file.name).touch()


def link(raw):
    """Whatever comes down a link is a message, part of one, or a `ValueError`."""
    joiner = wire.Joiner()
    with contextlib.suppress(ValueError):
        for part in raw.split(b"|"):
            if whole := joiner.add(part):
                assert "type" in whole[0]


if __name__ == "__main__":
    atheris.Setup(
        [sys.argv[0], *sys.argv[2:]], {"translator": translator, "journal": journal, "link": link}[sys.argv[1]]
    )
    atheris.Fuzz()
