from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.ids import new_id
from apps.sandboxes.fairness import Fairness, Share, Waiting
from tests.tools import gate, owner_of, query, workspace
from useagent.journeys.stack import until
from useagent.journeys.user import User


@pytest.fixture
def one_place(make_stack):
    return make_stack(USEAGENT_MAX_SANDBOXES=1, USEAGENT_SLICE_SECONDS=0, USEAGENT_IDLE_SECONDS=3)


@pytest.mark.journey
def test_one_place_is_shared_between_organizations_keys_and_threads_and_then_given_up(one_place):
    greedy = owner_of(one_place)
    other_key = User(one_place.url, greedy.post("/keys", name="other")["key"])
    modest = greedy.in_new_organization()
    blocker = greedy.submit(f"echo begun; {gate('go')}")
    greedy.wait_for_output(blocker, "begun")
    replies = [greedy.submit("sleep 0.1", thread_id=blocker["thread_id"]) for _ in range(3)]
    flood = [greedy.submit("true") for _ in range(3)]
    late = [(other_key, other_key.submit("true")), (modest, modest.submit("true"))]
    # The blocker's thread has been told to give way after this run.
    until(lambda: not query(one_place, "SELECT 1 FROM events_thread WHERE sandbox_id IS NOT NULL"))
    (workspace(one_place, blocker) / "go").touch()
    starts = [greedy.wait(run)["started_at"] for run in flood]
    assert max(who.wait(run)["started_at"] for who, run in late) < min(
        starts[1], greedy.wait(replies[-1])["started_at"]
    )
    until(lambda: not one_place.keepers())


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), max_size=30))
def test_no_organization_gets_a_second_place_before_each_has_one(owners):
    ids = [uuid4() for _ in range(3)]
    waiting = [Waiting(new_id(), uuid4(), Share(ids[owner], None, ids[key])) for owner, key in owners]
    order = list(Fairness().order(waiting, []))
    organizations = {run.share.organization_id for run in waiting}
    assert sorted(order) == sorted(waiting)
    assert {run.share.organization_id for run in order[: len(organizations)]} == organizations
