"""Turns a CSV's text into numbers, dates and booleans. What could be read in two ways stays text, with a warning."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from apps.workpieces import sheets
from apps.workpieces.exports.csv_file import RUNNABLE

#: Gives a cell, or None for text that it does not understand.
Reading = Callable[[str], Any]
_SPACES = " \u00a0\u202f'"
_WIDE = {0x2212: "-", **{0xFEE0 + ord(each): each for each in "0123456789.,+-"}}
_OWED = re.compile(r"\((\d+[.,].*)\)|(\d+[.,].*)-")
_CODE = re.compile(r"0\d+|\+\d{7,}|\d{16,}", re.ASCII)
_TIME = r"(?:[ T](\d\d?):(\d\d)(?::(\d\d))? ?([ap]m)?)?"
_DATE = re.compile(rf"(\d{{4}}|\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d?){_TIME}", re.ASCII | re.IGNORECASE)
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def _number_pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+"
    return re.compile(rf"([-+]?)({whole})(?:[{point}](\d+))?([eE][-+]\d\d?)?", re.ASCII)


def _plain(text: str) -> str:
    """With ASCII digits, and with a minus sign in front where accountants have brackets or one behind."""
    text = text.translate(_WIDE)
    owed = _OWED.fullmatch(text)
    return f"-{owed[1] or owed[2]}" if owed else text


def _number(pattern: re.Pattern[str], text: str) -> float | None:
    if len(text) > 40 or not (found := pattern.fullmatch(_plain(text))):
        return None
    sign, whole, fraction, exponent = found.groups("")
    whole = re.sub(r"\D", "", whole)
    return float(f"{sign}{whole}.{fraction}{exponent}") if len(whole) <= 15 else None


def _date(day_first: bool, text: str) -> dict[str, str] | None:
    if not (found := _DATE.fullmatch(text)) or (len(found[1]) == 4) == (len(found[4]) == 4):
        return _date_in_words(text)
    first, mark, second, last, hour, minute, seconds, half = found.groups("")
    year, month, day = (last, second, first) if day_first or mark == "." else (last, first, second)
    if len(first) == 4:
        year, month, day = first, second, last
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else hour
    with suppress(ValueError):
        return {"date": datetime(*(int(part or 0) for part in (year, month, day, hours, minute, seconds))).isoformat()}  # type: ignore[arg-type]
    return None


def _date_in_words(text: str) -> dict[str, str] | None:
    if re.fullmatch(r"(\d\d?[ -][A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?,?)[ -]\d{4}", text):
        for spelling in _NAMED_MONTH:
            with suppress(ValueError):
                return {"date": datetime.strptime(text.replace("-", " ").replace(",", ""), spelling).isoformat()}
    return None


POINT, COMMA = partial(_number, _number_pattern(".", ",")), partial(_number, _number_pattern(",", "."))
NUMBERS: list[Reading] = [POINT, COMMA]
DATES: list[Reading] = [partial(_date, True), partial(_date, False)]


def read_values(rows: list[list[Any]], warnings: list[str], *, semicolons: bool) -> list[list[sheets.Cell]]:
    columns: dict[int, set[str]] = {}
    for row in rows:
        for index, text in enumerate(row):
            columns.setdefault(index, set()).add((text or "").strip())
    # Postcodes, phone numbers and ids only look like numbers, and one that shows it speaks for its column.
    counted = {index: texts for index, texts in columns.items() if not any(map(_CODE.fullmatch, texts))}
    values: dict[int, dict[str, Any]] = {index: {} for index in columns}
    for readings, among in ((NUMBERS, counted), (DATES, columns)):
        proven = {index: _proven(readings, texts) for index, texts in among.items()}
        in_file = {reading for found in proven.values() for reading in found}
        for index, texts in among.items():
            likely = proven[index] or in_file
            if not likely and readings is NUMBERS and not semicolons and not any("," in t and POINT(t) for t in texts):
                likely = {POINT}
            if doubtful := _read(likely if len(likely) == 1 else readings, texts, values[index]):
                column = sheets.column_name(index)
                warnings.append(f"Column {column} was left as text where it has two readings, as {doubtful!r} does.")
    return [[_cell(text, values[index]) for index, text in enumerate(row)] for row in rows]


def _proven(readings: list[Reading], texts: set[str]) -> set[Reading]:
    """Those that alone can read some text."""
    able = ([reading for reading in readings if reading(text) is not None] for text in texts)
    return {found[0] for found in able if len(found) == 1}


def _read(likely: Iterable[Reading], texts: set[str], into: dict[str, Any]) -> str:
    """Returns a text that the likely readings disagree on, if there is one."""
    doubtful = []
    for text in texts:
        found = [value for reading in likely if (value := reading(text)) is not None]
        if found and found[0] != found[-1]:
            doubtful.append(text)
        elif found:
            into[text] = found[0]
    return min(doubtful, default="")


def _cell(text: str | None, values: dict[str, Any]) -> sheets.Cell:
    if text is None:
        return None
    if text.startswith("'") and RUNNABLE.match(text):
        return text[1:]
    return values.get(text.strip(), {"true": True, "false": False}.get(text.strip().lower(), text))
