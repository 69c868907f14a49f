import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from apps.sandboxes.keeper import wire
from apps.sandboxes.keeper.journal import Journal

SIZES = st.lists(st.sampled_from([1, 50, 65_535, 65_536, 150_000]), max_size=8)


def everything(journal):
    found = {}
    while journal.sent.number < journal.end.number:
        first, lines = journal.take()
        found.update(enumerate(lines.split(b"\n"), first))
    return found


@given(SIZES, st.integers(0, 8), st.floats(0, 1))
def test_a_journal_cut_anywhere_replays_its_whole_frames_from_any_point(sizes, stored, kept):
    frames = [bytes([65 + number]) * size for number, size in enumerate(sizes)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run")
        written = Journal(path)
        for frame in frames:
            written.append(frame)
            written.write()
        assert everything(written) == dict(enumerate(frames, 1))
        left = path.read_bytes()[: int(path.stat().st_size * kept)]
        path.write_bytes(left)
        replayed = Journal(path)
        replayed.resume(stored)
        assert everything(replayed) == dict(list(enumerate(frames, 1))[stored : left.count(b"\n")])
        replayed.acknowledge(len(frames))
        assert replayed.settled
        written.delete()
        replayed.delete()


@given(st.text(), st.sampled_from([0, 1, wire.PART_BYTES - 30, wire.PART_BYTES, 3 * wire.PART_BYTES]))
def test_a_message_of_any_size_crosses_the_link_in_bounded_parts(text, size):
    parts, joiner = list(wire.split({"type": text}, b"\n" * size)), wire.Joiner()
    assert max(map(len, parts)) <= 256 * 1024
    assert [joiner.add(part) for part in parts] == [None] * (len(parts) - 1) + [({"type": text}, b"\n" * size)]
