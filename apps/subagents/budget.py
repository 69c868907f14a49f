"""A child's budget comes out of its parent's, and what it has not spent goes back when it ends."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings

from apps.core.batch import Batch
from apps.core.problems import Problem
from apps.runs.models import Run
from apps.sandboxes.instructions import tell
from apps.subagents.models import Child

Budget = dict[str, float]
#: Each limit that is shared out, and the figure of a run's usage that counts against it.
SPENT_AS = {"max_cost_usd": "cost_usd", "max_tokens": "total_tokens"}
SMALLEST = 0.001


def is_parent(run: Run) -> bool:
    return "reserved" in run.translator


def limits_of(run: Run) -> Budget:
    return settings.RUN_LIMITS | run.settings.get("limits", {})


def taken(run: Run) -> Budget:
    """What a run has spent, with what its children hold."""
    reserved = run.translator.get("reserved", {})
    return {name: (run.usage.get(figure) or 0) + reserved.get(name, 0) for name, figure in SPENT_AS.items()}


def share(parent: Run, count: int, cost_usd: float | None) -> Budget:
    """The budget of each of `count` new children. Unless a cost is named, the parent keeps an equal part."""
    left = {name: limits_of(parent)[name] - used for name, used in taken(parent).items()}
    part = cost_usd / max(left["max_cost_usd"], SMALLEST) if cost_usd else 1 / (count + 1)
    each = {name: round(amount * part, 6) for name, amount in left.items()}
    if part * count > 1 + 1e-9 or min(each.values()) < SMALLEST:
        has = f"${max(left['max_cost_usd'], 0):.3f} and {max(left['max_tokens'], 0):,.0f} tokens"
        raise Problem(
            409, "budget_exceeded", f"This run has {has} left, which is too little for {count} such children."
        )
    return each


def recount(batch: Batch, parent: Run) -> None:
    """After a change to the children of a locked run."""
    held = list(Child.objects.filter(parent_id=parent.id).values_list("held", flat=True))
    parent.translator["reserved"] = {name: sum(each[name] for each in held) for name in SPENT_AS}
    batch.update(parent)
    batch.wake(f"sandbox:{parent.sandbox_id}")


@tell
def lower_the_limits(run: Run) -> Iterator[dict[str, Any]]:
    if is_parent(run):
        left = {name: limits_of(run)[name] - held for name, held in run.translator["reserved"].items()}
        yield {"feature": "parent", "limits": left}
