from hypothesis import given
from hypothesis import strategies as st

from apps.core.writer import BULK_BYTES_PER_COMMIT, Step, Writer

BULK = BULK_BYTES_PER_COMMIT


def commits(writer):
    while writer._waiting:
        yield [step.item for step in writer._take()]


def writer_with(*steps):
    writer = Writer(None)
    writer._waiting = [Step(None, item, thread, size, None) for item, thread, size in steps]
    return writer


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from([10, 5000, BULK]))))
def test_each_step_is_taken_once_and_in_its_threads_order(steps):
    items = [(thread, place) for place, (thread, _) in enumerate(steps)]
    writer = writer_with(*((item, *step) for item, step in zip(items, steps, strict=True)))
    taken = [item for commit in commits(writer) for item in commit]
    assert sorted(taken, key=lambda item: item[0]) == sorted(items)


def test_small_steps_skip_the_bulk_and_never_starve_it():
    writer = writer_with(("flood 1", "a", BULK), ("flood 2", "b", BULK), ("flood 3", "c", BULK))
    taken = []
    for number in range(4):
        writer._waiting.append(Step(None, number, "quiet", 10, None))
        taken.append(next(commits(writer)))
    assert taken == [["flood 1", 0], [1], ["flood 2", 2], [3]]
