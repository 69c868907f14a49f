"""The cases that a release must pass. Each checks an effect, and one that cannot run has failed."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from useagent.journeys import cases
from useagent.journeys.world import World

Walk = Callable[[World], None]


class Case(NamedTuple):
    name: str
    walk: Walk
    #: It needs only the public API, and disturbs nobody else.
    safe_in_production: bool


_cases: dict[str, Case] = {}


def case(name: str, *, safe_in_production: bool = False) -> Callable[[Walk], Walk]:
    def register(walk: Walk) -> Walk:
        _cases[name] = Case(name, walk, safe_in_production)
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
