from tests.benchmarks._peer import compare, rounds
from tests.benchmarks.harness import serving
from tests.benchmarks.work import Work


def measure():
    with serving(USEAGENT_MAX_SANDBOXES=40) as (stack, user):
        work = Work(stack, user)
        yield from compare("Runs over 16 threads", rounds(stack, work.runs_per_second, [50]), "/s", 2)
        # DBOS gets fewer events only so that its rounds take about as long as ours.
        yield from compare("Events, 1 run", rounds(stack, work.events_per_second, [1, 100_000], [1, 4000]), "/s", 20)
        yield from compare("Events, 16 runs", rounds(stack, work.events_per_second, [16, 6000], [16, 400]), "/s", 10)
        yield from compare("Replay of 100,000", rounds(stack, work.replay_per_second, [100_000], times=1), "/s", 2)
