"""Cron lines, zones and times as people type them. Each reader raises a `ValueError` that names the cause."""

import calendar
import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, available_timezones

from django.utils.dateparse import parse_datetime

if TYPE_CHECKING:
    from cronsim import CronSim

ALIASES = {
    "@HOURLY": "0 * * * *",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@WEEKLY": "0 0 * * 0",
    "@MONTHLY": "0 0 1 * *",
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
}
#: Each field's name, how many values it has, and how to say them.
FIELDS = (
    ("minute", 60, "0-59"),
    ("hour", 24, "0-23"),
    ("day of month", 31, "1-31 or L"),
    ("month", 12, "1-12 or JAN-DEC"),
    ("day of week", 7, "0-7 or SUN-SAT"),
)
DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
NAMES = [name.upper() for name in (*calendar.day_name, *calendar.month_name)]
DASHES = "[-\u2010-\u2015\u2212]"
YEARS = range(1970, 9000)  # Far from where `datetime` overflows.
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Timing:
    """A cron line or a single instant, and a zone."""

    cron: str
    at: datetime | None
    timezone: str

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The planned instants, in UTC. They only ever go forward."""
        local = moment.astimezone(ZoneInfo(self.timezone))
        for planned in [self.at] if self.at else _times(read_cron(self.cron), local):
            # In the hour that is repeated, cronsim offers the first pass again, which is in the past.
            if (instant := planned.astimezone(UTC)) > moment:
                yield (moment := instant)

    def describe(self) -> str:
        if self.at:
            return f"Once, at {self.at.astimezone(ZoneInfo(self.timezone)):%Y-%m-%d %H:%M}"
        return _times(read_cron(self.cron)).explain()


@lru_cache(maxsize=4096)
def read_cron(typed: str) -> str:
    """The line in the spelling that cronsim takes."""
    line = " ".join(typed.upper().split()).strip("\"'` ")
    if line.startswith("@") and line not in ALIASES:
        raise ValueError(f"There is no such shorthand. Choose from: {', '.join(ALIASES).lower()}.")
    line = re.sub(" ?([,/-]) ?", r"\1", re.sub(DASHES, "-", ALIASES.get(line, line)))
    fields = re.sub("[A-Z]{4,}", _shorten, line).replace("?", "*").split()
    if len(fields) != len(FIELDS):
        extra = " Seconds, years and commands are not supported." if len(fields) > len(FIELDS) else ""
        names = ", ".join(name for name, _, _ in FIELDS)
        raise ValueError(f"A cron line has five fields ({names}), and this has {len(fields)}.{extra}")
    fields[4] = ",".join(map(_through_sunday, fields[4].split(",")))
    for position, field in enumerate(fields):
        _check_field(position, field)
    if not _comes(line := " ".join(fields)):
        raise ValueError(f"This date never comes: no month {fields[3]} has such a day.")
    return line


def _shorten(word: re.Match[str]) -> str:
    return word[0][:3] if any(name.startswith(word[0]) for name in NAMES) else word[0]


def _through_sunday(term: str) -> str:
    """Cron refuses a range of days that runs past Saturday, such as SAT-SUN."""
    ends = [str(DAYS.index(end)) if end in DAYS else end for end in term.split("-")]
    if re.fullmatch("[0-7]-[0-7]", "-".join(ends)) and ends[0] > ends[1]:
        return ",".join(DAYS[day % 7] for day in range(int(ends[0]), int(ends[1]) + 8))
    return term


def _check_field(position: int, field: str) -> None:
    name, size, allowed = FIELDS[position]
    if not _comes(" ".join(field if other == position else "*" for other in range(len(FIELDS)))):
        raise ValueError(f"{field!r} is not a valid {name}. Use {allowed}, with ranges from low to high.")
    if any(int(step) > size for step in re.findall("/([0-9]+)", field)):
        raise ValueError(f"{field!r} would not repeat at that interval: a step of the {name} is at most {size}.")


def _times(line: str, start: datetime = _ANY_TIME) -> "CronSim":
    from cronsim import CronSim  # Only here, so that no process pays for it as it starts.

    return CronSim(line, start)


def _comes(line: str) -> bool:
    from cronsim import CronSimError

    try:
        times = _times(line)
        return bool(times.explain() and next(times, None))
    except (CronSimError, AssertionError, TypeError, ValueError):  # Odd mixes of L, # and / raise the last three.
        return False


@cache
def zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def read_zone(typed: str) -> str:
    name = "_".join(typed.lower().split())
    if name in zones():
        return zones()[name]
    near = [each for each in zones() if each.endswith(f"/{name}")] or difflib.get_close_matches(name, zones(), 1, 0.8)
    hint = f"Did you mean {zones()[near[0]]}?" if near else "Use an IANA name, such as Europe/Berlin."
    raise ValueError(f"There is no time zone named {typed!r}. {hint}")


def read_time(typed: str, zone: str, *, exact: bool = True) -> datetime:
    """A time with no offset is in the zone. With `exact`, one that the clocks skip or repeat is refused."""
    # A + that was not escaped in a query string arrives as a space.
    text = re.sub(r"(\d:\d\d(?:\.\d+)?) +(\d\d:?\d\d)$", r"\1+\2", typed.strip().upper())
    try:
        moment = parse_datetime(re.sub(" *(UTC|GMT)$", "Z", text))
    except ValueError as error:
        raise ValueError(f"{typed!r} never comes: {error}.") from None
    if not moment or moment.year not in YEARS or (exact and ":" not in text):
        raise ValueError(f"{typed!r} is not a date and time. Write it as 2030-12-31 18:00.")
    if not moment.tzinfo:
        moment = moment.replace(tzinfo=ZoneInfo(zone))
        if exact and moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f"The clocks in {zone} skip or repeat {typed}. Add an offset, such as {moment:%z}.")
    return moment.astimezone(UTC)
