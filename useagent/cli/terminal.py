"""Printing. All that comes from a server goes through here, so that an agent's text cannot drive the terminal."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")

# Whole sequences are dropped only for tidiness. Safety comes from replacing each control character, which also
# covers a sequence that is split between two chunks.
_SEQUENCE = re.compile(r"\x1b\[[0-?]{0,40}[ -/]?[@-~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Text with nothing that a terminal would obey, but for newlines and tabs."""
    return _CONTROL.sub("\ufffd", _SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def literal(text: str) -> str:
    """One line that hides nothing, for what a person is asked to approve."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def one_line(value: object) -> str:
    return " ".join(plain(str(value)).split())


def say(text: str, *, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def print_json(value: Any) -> None:
    """One line of ASCII, which holds the exact text."""
    click.echo(json.dumps(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "") -> None:
    """On a terminal, the last column is cut to fit."""
    cells = [["-" if cell in (None, "") else one_line(cell) for cell in row] for row in rows]
    if not cells and empty:
        return say(empty, err=True)
    cells.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    room = max(24, shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths))
    for *first, last in cells:
        if len(last) > room and sys.stdout.isatty():
            last = last[: room - 1] + "…"
        click.echo("  ".join([*map(str.ljust, first, widths), last]))


def age(moment: str | None) -> str:
    """How long ago an ISO time was, such as `5m`."""
    if not moment:
        return ""
    seconds = max(0, (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds())
    size, unit = next(((n, u) for n, u in ((86400, "d"), (3600, "h"), (60, "m")) if seconds >= 2 * n), (1, "s"))
    return f"{seconds // size:.0f}{unit}"
