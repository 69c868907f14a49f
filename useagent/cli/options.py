"""Options that several commands share."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from useagent.cli.remote import connect, find_run

F = TypeVar("F", bound=Callable[..., Any])

verbose_option = click.option("-v", "--verbose", is_flag=True, help="Show the agent's reasoning too.")


def pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    split = [each.partition("=") for each in given]
    if not all(name.strip() and equals for name, equals, _ in split):
        raise click.BadParameter("Write it as NAME=VALUE.")
    return {name.strip(): value for name, _, value in split}


def words(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """An option that may be repeated, or given as a list with commas."""
    found = [word for each in given for word in each.replace(",", " ").split()]
    if given and not found:
        raise click.BadParameter("It may not be empty.")
    return found


def thread_id(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    return None if given is None else find_run(connect(), given).thread_id


def _amount(text: str, units: dict[str, float], example: str) -> float:
    """A comma counts only between thousands: `1,50` could mean two things."""
    number = r"(?:(?:[1-9]\d{0,2}(?:[,_]\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e-?\d\d?)?"
    found = re.fullmatch(rf"({number}) ?([a-z$]*)", text.strip().lower())
    if not found or found[2] not in units:
        raise ValueError(f"{text!r} cannot be read. Write it like {example}.")
    return float(found[1].replace(",", "")) * units[found[2]]


def seconds(text: str) -> float:
    names = {1: "s sec secs second seconds", 60: "m min mins minute minutes", 3600: "h hr hrs hour hours"}
    return _amount(text, {"": 1} | {name: size for size, each in names.items() for name in each.split()}, "90 or 15m")


def count(text: str) -> float:
    return _amount(text, {"": 1, "k": 1e3, "m": 1e6}, "500,000 or 500k")


def dollars(text: str) -> float:
    return _amount(text.strip().removeprefix("$"), {"": 1, "$": 1, "usd": 1}, "2.50")


def json_or_text(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _not_empty(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    # An unset shell variable would otherwise widen a bulk cancel.
    if given is not None and not given.strip():
        raise click.BadParameter("It may not be empty.")
    return given


def run_filters(command: F) -> F:
    """Give the keyword arguments to `filter_query`."""
    options = [
        click.option("--status", multiple=True, callback=words, help="queued, running, completed, failed, cancelled."),
        click.option("--waiting-on", multiple=True, callback=words, help="Such as approval, tool or capacity."),
        click.option("--creator", metavar="NAME", callback=_not_empty),
        click.option("--engine", metavar="NAME", callback=_not_empty),
        click.option("--thread", "thread_id", metavar="ID", callback=thread_id),
        click.option("--metadata", metavar="NAME=VALUE", multiple=True, callback=pairs),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def filter_query(metadata: dict[str, str], creator: str | None, **others: Any) -> dict[str, str]:
    texts = {
        name: (",".join(value) if isinstance(value, list) else value or "").lower() for name, value in others.items()
    }
    query = {name: text for name, text in {**texts, "creator": creator}.items() if text}
    return query | {f"metadata.{name}": value for name, value in metadata.items()}
