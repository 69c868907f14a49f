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
SHARED = ("max_cost_usd", "max_tokens")
SMALLEST = 0.001


def is_parent(run: Run) -> bool:
    return "reserved" in run.translator


def limits_of(run: Run) -> Budget:
    return settings.RUN_LIMITS | run.settings.get("limits", {}) | run.translator.get("child", {}).get("budget", {})


def as_asked(parent: Run, each: Budget) -> Budget:
    """A limit on tokens counts those of priced models only if it was asked for, and that must hold for a child too."""
    return each if _counts_all_tokens(parent) else {"max_cost_usd": each["max_cost_usd"]}


def _counts_all_tokens(run: Run) -> bool:
    return "max_tokens" in run.settings.get("limits", {})


def taken(run: Run) -> Budget:
    """What a run has spent, with what its children hold."""
    reserved = run.translator.get("reserved", {})
    cost, tokens = run.usage.get("cost_usd"), run.usage.get("total_tokens") or 0
    spent = {"max_cost_usd": cost or 0, "max_tokens": tokens if cost is None or _counts_all_tokens(run) else 0}
    return {name: spent[name] + reserved.get(name, 0) for name in SHARED}


def share(parent: Run, count: int, cost_usd: float | None) -> Budget:
    """The budget of each of `count` new children. Unless a cost is named, the parent keeps an equal part."""
    left = {name: limits_of(parent)[name] - used for name, used in taken(parent).items()}
    part = cost_usd / max(left["max_cost_usd"], SMALLEST) if cost_usd else 1 / (count + 1)
    each = {name: round(amount * part, 6) for name, amount in left.items()}
    if part * count > 1 + 1e-9 or min(each.values()) < SMALLEST:
        has = f"${max(left['max_cost_usd'], 0):.3f} and {max(left['max_tokens'], 0):,.0f} tokens"
        raise Problem(409, "budget_exceeded", f"This run has {has} left: too little for {count} such children.")
    return each


def recount(batch: Batch, parent: Run) -> None:
    """After a change to the children of a locked run."""
    held = list(Child.objects.filter(parent_id=parent.id).values_list("held", flat=True))
    parent.translator["reserved"] = {name: sum(each[name] for each in held) for name in SHARED}
    batch.update(parent)
    batch.wake(f"sandbox:{parent.sandbox_id}")


@tell
def lower_the_limits(run: Run) -> Iterator[dict[str, Any]]:
    if is_parent(run):
        left = {name: limits_of(run)[name] - held for name, held in run.translator["reserved"].items()}
        yield {"feature": "parent", "limits": left}
