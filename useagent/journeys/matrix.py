"""The cases that a release must pass. Each checks an effect, and one that cannot run has failed."""

import pkgutil
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

from useagent.journeys import cases
from useagent.journeys.user import User
from useagent.journeys.world import SIDE_BY_SIDE, World

Walk = Callable[[World], None]


class Case(NamedTuple):
    name: str
    walk: Walk
    #: It needs only the public API, and disturbs nobody else.
    safe_in_production: bool
    #: It disturbs other cases, so it runs after them.
    alone: bool


_cases: dict[str, Case] = {}


def case(name: str, *, safe_in_production: bool = False, alone: bool = False) -> Callable[[Walk], Walk]:
    def register(walk: Walk) -> Walk:
        _cases[name] = Case(name, walk, safe_in_production, alone)
        return walk

    return register


def expect(found: object, wanted: object) -> None:
    """Not `assert`, which `PYTHONOPTIMIZE` would turn into a pass."""
    if found != wanted:
        raise AssertionError(f"Expected {wanted!r}, but found {found!r}.")


def chosen_cases(plan: dict[str, Any]) -> list[Case]:
    for found in pkgutil.iter_modules(cases.__path__):
        import_module(f"{cases.__name__}.{found.name}")
    if unknown := set(plan.get("only") or ()) - _cases.keys():
        raise SystemExit(f"There is no case named {min(unknown)!r}. There are: {', '.join(_cases)}.")
    named = [_cases[name] for name in plan.get("only") or _cases]
    return [each for each in named if each.safe_in_production or "url" not in plan]


def walk_all(chosen: list[Case], world: World) -> Iterator[dict[str, Any]]:
    """Each case's result, as it ends."""
    walk = partial(_walk, world)
    # Unlike an executor's, these threads do not hold up an exit at Ctrl-C.
    with ThreadPool(SIDE_BY_SIDE) as threads:
        yield from threads.imap_unordered(walk, [each for each in chosen if not each.alone])
    yield from (walk(each) for each in chosen if each.alone)


def _walk(world: World, chosen: Case) -> dict[str, Any]:
    began, trouble = time.monotonic(), ""
    steps: dict[str, float] = {}  # By their words, so that a poll is listed once.
    user = User(world.user.url, world.user.key, lambda line: steps.setdefault(line, time.monotonic() - began))
    try:
        chosen.walk(replace(world, user=user))
    except Exception:
        trouble = traceback.format_exc()[-6000:]
        if world.laboratory:  # It is about to be thrown away.
            trouble += f"\nThe end of the server's log:\n{world.lab.stack.log.read_text(errors='replace')[-3000:]}"
    log = "".join(f"{seconds:6.1f} s  {line}\n" for line, seconds in steps.copy().items()) + trouble
    return {"case": chosen.name, "passed": not trouble, "seconds": time.monotonic() - began, "log": log}
