import time
from statistics import median

import uvloop

from tests.benchmarks.harness import Figure, serving
from tests.benchmarks.work import FLOOD, Work


def measure():
    with serving(USEAGENT_MAX_SANDBOXES=40) as (stack, user):
        work = Work(stack, user)
        floods = [user.submit(FLOOD.format(10**6), thread_id=each) for each in work.puppets[:15]]
        time.sleep(1)
        waits = uvloop.run(work.first_output(40))
        assert {user.get(f"/runs/{run['id']}")["status"] for run in floods} == {"running"}
        yield Figure("A reply's first output beside 15 floods", median(waits), "ms", "under 50")
