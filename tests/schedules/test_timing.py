from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.schedules.timing import Timing, read_cron, read_time, read_zone

START = datetime(2027, 1, 1, tzinfo=UTC)


def times(cron, count=20, zone="UTC", after=START):
    return list(islice(Timing(cron, None, zone).after(after), count))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("0 9 * * MON-FRI", "0 9 * * 1-5"),
        ("  0\t9  * *   mon-fri\r\n", "0 9 * * 1-5"),
        ('"00 09 * * Monday \u2013 Friday"', "0 9 * * 1-5"),
        ("0 9 ? * Tues, Thurs", "0 9 * * 2,4"),
        ("0 9 * * 7", "0 9 * * 0"),
        ("0 9 * * SAT-SUN", "0 9 * * 0,6"),
        ("0 9 * * 5-1", "0 9 * * 0,1,5,6"),
        ("0 9 1 january,Sept *", "0 9 1 1,9 *"),
        ("@daily", "0 0 * * *"),
        (" @Weekly ", "0 0 * * 0"),
    ],
)
def test_cron_as_people_type_it(typed, clean):
    assert times(typed) == times(clean)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("0 0 9 * * *", "this has 6. Seconds"),
        ("0 9 * *", "this has 4"),
        ("0 9 31 2 *", "never comes"),
        ("0 9 31 APR,JUN *", "never comes"),
        ("60 9 * * *", "not a valid minute"),
        ("0 22-2 * * *", "from low to high"),
        ("0 9 * * MONKEY", "not a valid day of week"),
        ("*/90 * * * *", "at most 60"),
        ("@reboot", "no such shorthand"),
    ],
)
def test_a_bad_line_gets_its_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        read_cron(typed)


terms = st.lists(st.sampled_from([*"*/,-#L?W01257", "31", "MON", "SUN", "FEB"]), min_size=1, max_size=4).map("".join)


@settings(max_examples=400)
@given(st.integers(0, 4), terms)
def test_any_line_is_refused_by_name_or_works(position, term):
    line = " ".join(term if each == position else "*" for each in range(5))
    try:
        read_cron(line)
    except ValueError as error:
        assert str(error).endswith(".")
    else:
        assert len(times(line, 3, "Europe/Berlin")) == 3
        assert Timing(line, None, "UTC").describe()


@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *", "0 12 * * *"])
@pytest.mark.parametrize("change", [datetime(2027, 3, 14), datetime(2027, 11, 7)])
def test_a_daily_time_comes_once_a_day_when_the_clocks_change(cron, change):
    zone = ZoneInfo("America/New_York")
    found = times(cron, 5, zone.key, (change - timedelta(days=2)).replace(tzinfo=zone))
    days = Counter(each.astimezone(zone).date() for each in found)
    assert days == {(change + timedelta(days=n)).date(): 1 for n in range(-2, 3)}


@settings(max_examples=300)
@given(
    st.sampled_from(["30 1 * * *", "0,30 0-3 * * *", "*/20 * * * *", "15 * * * *", "0 0 * * *", "45 23 * * *"]),
    st.sampled_from(
        [
            *[("America/New_York", day) for day in ("2027-03-14", "2027-11-07")],
            *[("Australia/Lord_Howe", day) for day in ("2027-04-03", "2027-10-02")],
            *[("America/Santiago", day) for day in ("2027-04-04", "2027-09-05")],
        ]
    ),
    st.integers(0, 20 * 60),
)
def test_the_times_do_not_depend_on_when_the_server_looks(cron, change, minutes):
    zone, day = change
    start = datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(hours=1)
    look, end = start + timedelta(minutes=minutes), start + timedelta(days=2)
    timing = Timing(cron, None, zone)
    whole = list(takewhile(end.__gt__, timing.after(start)))
    assert list(takewhile(end.__gt__, timing.after(look))) == [each for each in whole if each > look]


def test_zones_as_people_type_them():
    assert read_zone(" america/new york ") == "America/New_York"
    assert read_zone("utc") == "UTC"
    for typed, hint in [("Berlin", "Europe/Berlin"), ("Amercia/Chicago", "America/Chicago"), ("../x", "IANA")]:
        with pytest.raises(ValueError, match=hint):
            read_zone(typed)


@pytest.mark.parametrize(
    "typed",
    ["2030-07-01 9:00", "2030-7-1 09:00:00", "2030-07-01t13:00z", "2030-07-01 13:00 UTC", "2030-07-01T15:00:00 02:00"],
)
def test_times_as_people_type_them(typed):
    assert read_time(typed, "America/New_York") == datetime(2030, 7, 1, 13, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("2027-03-14 02:30", "skip or repeat"),
        ("2027-11-07 01:30", "skip or repeat"),
        ("2030-02-30 10:00", "never comes"),
        ("03/04/2030 10:00", "Write it as"),
        ("2030-03-04", "Write it as"),
        ("9999-12-31 23:59", "Write it as"),
    ],
)
def test_an_unclear_time_gets_its_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        read_time(typed, "America/New_York")
