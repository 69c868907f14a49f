from tests.benchmarks._peer import compare, rounds
from tests.benchmarks.harness import percentile, serving
from tests.benchmarks.work import Work


def measure():
    with serving(USEAGENT_MAX_SANDBOXES=40) as (stack, user):
        work = Work(stack, user)
        for job, title, target in (
            (work.first_output, "Submit to first output", 2),
            (work.delivery, "Engine to viewer", 1),
        ):
            waits = rounds(stack, job, [300])
            for share in (50, 99):
                pairs = [[percentile(side, share / 100) for side in pair] for pair in waits]
                yield from compare(f"{title}, p{share}", pairs, "ms", target, lower_is_better=True)
