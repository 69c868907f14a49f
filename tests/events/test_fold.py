import copy

from hypothesis import given
from hypothesis import strategies as st

from apps.events.fold import Fold

KINDS = st.sampled_from(["message.delta", "reasoning.delta", "tool.started", "tool.output", "plan.updated", "warning"])
DRAFTS = st.lists(st.tuples(KINDS, st.sampled_from("ab"), st.text(max_size=5)), max_size=40)


def folded(start, events):
    fold = Fold(copy.deepcopy(start))
    for event in events:
        fold.add(event)
    return fold.items()


@given(DRAFTS, st.integers(0, 40))
def test_an_old_fold_plus_later_events_equals_a_fresh_fold(drafts, cut):
    events = [
        {"cursor": cursor, "kind": kind, "at": "", "data": {"tool_id": tool, "text": text}}
        for cursor, (kind, tool, text) in enumerate(drafts, 1)
    ]
    assert folded(folded([], events[:cut]), events[cut:]) == folded([], events)
