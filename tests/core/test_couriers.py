"""Remote outbox kinds. Each courier's turns are taken by hand here, so every interleaving is the test's choice."""

from concurrent.futures import Future
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from apps.core import outbox
from apps.core.ids import new_id
from apps.core.models import OutboxRow

pytestmark = pytest.mark.usefixtures("db")


class Hand(outbox.Courier):
    def __init__(self, threads=16, width=1):
        super().__init__("test", None, threads, width)

    def take(self):
        rows = self._turn()
        self._doing |= {Future(): row for row in rows}
        return sorted(row.payload for row in rows)

    def finish(self, name, error=None):
        [future] = [future for future, row in self._doing.items() if row.payload == name]
        future.set_exception(error) if error else future.set_result(None)


def add(*names, **values):
    """A row's lane is the first letter of its name."""
    rows = [OutboxRow(organization_id=new_id(), kind="test", lane=name[0], payload=name, **values) for name in names]
    OutboxRow.objects.bulk_create(rows)


def pass_time():
    OutboxRow.objects.update(next_try_at=timezone.now() - timedelta(seconds=1))


def test_a_lane_goes_in_order_across_couriers_and_a_failure_holds_up_only_its_lane():
    add("a1", "a2", "b1", "b2")
    one, other = Hand(), Hand()
    assert (one.take(), other.take()) == (["a1", "b1"], [])
    one.finish("a1", outbox.Later(60))
    one.finish("b1")
    assert one.take() == ["b2"]
    pass_time()
    assert one.take() == ["a1"]
    one.finish("a1", outbox.Hopeless("No."))
    assert one.take() == ["a2"]
    assert OutboxRow.objects.values_list("attempts", "last_error").get(dead=True) == (1, "No.")


def test_an_older_row_that_commits_late_waits_for_the_one_in_flight():
    early, courier = new_id(), Hand()
    add("a2")
    assert courier.take() == ["a2"]
    add("a1", id=early)
    assert courier.take() == Hand().take() == []
    courier.finish("a2")
    assert courier.take() == ["a1"]


def test_a_dead_couriers_row_is_taken_again_but_not_for_ever():
    add("a1", "a2")
    for _ in range(outbox.MAX_ATTEMPTS + 1):
        assert Hand().take() == ["a1"]
        pass_time()
    with pytest.raises(outbox.Hopeless):
        outbox.ask(Hand()._do, OutboxRow.objects.get(payload="a1"))


def test_a_wide_lane_has_a_few_going_and_steps_over_a_failure():
    add("a1", "a2", "a3", "a4", "b1", "*1", "*2", "*3")
    courier = Hand(width=2)
    assert courier.take() == ["*1", "*2", "*3", "a1", "a2", "b1"]
    courier.finish("a1", outbox.Later(60))
    assert (courier.take(), Hand(width=2).take()) == (["a3"], [])


def test_long_lanes_do_not_keep_the_threads_from_a_new_one():
    add(*(f"{lane}{number}" for lane in "ab" for number in range(100)))
    courier = Hand(threads=2)
    going = courier.take()
    add("c1")
    assert Hand(threads=2).take() == []
    while "c1" not in going:
        courier.finish(going.pop(0))
        going += courier.take()
    assert OutboxRow.objects.count() > 100


@pytest.mark.parametrize("width", [1, 4])
def test_a_look_reads_no_more_of_a_long_lane_than_of_a_short_one(width):
    def rows_read():
        cursor.execute("SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ 'outbox'")
        return cursor.fetchone()[0]

    cursor = connection.cursor()
    add(*(f"a{number}" for number in range(5000)), "b1")
    Hand(width=width).ready()  # The first look also steps over what earlier tests rolled back.
    before = rows_read()
    assert len(Hand(width=width).ready()) == width + 1
    assert rows_read() - before < 100
