import asyncio
import json
from uuid import uuid4

from hypothesis import given
from hypothesis import strategies as st

from apps.events.feeds import Feed
from apps.events.log import Page


@given(st.lists(st.tuples(st.sampled_from([1, 100, 9000]), st.sets(st.integers(0, 2))), max_size=30))
def test_viewers_that_catch_up_at_different_times_all_get_the_log(steps):
    async def play():
        feed, written, seen = Feed(uuid4()), [], [[], [], []]
        feed.head = 0
        for size, readers in [*steps, (1, {0, 1, 2})]:
            written.append(f"{len(written)}:{'x' * size}")
            feed.hear(Page(len(written) - 1, len(written), [json.dumps(written[-1])]))
            for got in (seen[reader] for reader in readers):
                while len(got) < len(written):
                    page = await feed.next(len(got))
                    got += json.loads(page.json)
                    assert page.cursor == len(got)
        assert seen == [written] * 3

    asyncio.run(play())
