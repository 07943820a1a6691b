from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.errors import Invalid
from graphdock.operations.schedules import next_tick
from graphdock.records import SECOND

NEW_YORK = "America/New_York"


def ticks(schedule, start, count=3, zone=NEW_YORK):
    moment, found = int(datetime.fromisoformat(start).timestamp()) * SECOND, []
    for _ in range(count):
        moment = next_tick(schedule, zone, moment)
        found.append(f"{datetime.fromtimestamp(moment // SECOND, ZoneInfo(NEW_YORK)):%d %H:%M %Z}")
    return found


@pytest.mark.parametrize("seconds", ["", "15 "])
def test_a_named_time_fires_once_on_the_days_when_the_clocks_change(seconds):
    spring = ticks(f"{seconds}30 2 * * *", "2030-03-09T00:00-05:00")
    assert spring == ["09 02:30 EST", "10 03:00 EDT", "11 02:30 EDT"]
    autumn = ticks(f"{seconds}30 1 * * *", "2030-11-02T00:00-04:00")
    assert autumn == ["02 01:30 EDT", "03 01:30 EDT", "04 01:30 EST"]
    assert ticks(f"{seconds}30 1 * * *", "2030-11-03T01:10-05:00", 1) == ["04 01:30 EST"]


def test_an_hourly_schedule_keeps_its_pace_when_the_clocks_change():
    assert ticks("@HOURLY", "2030-11-03T00:30-04:00") == ["03 01:00 EDT", "03 01:00 EST", "03 02:00 EST"]
    assert ticks("0 * * * *", "2030-03-10T00:30-05:00") == ["10 01:00 EST", "10 03:00 EDT", "10 04:00 EDT"]


def test_seconds_come_first():
    assert next_tick("*/10 * * * * *", None, 12 * SECOND) == 20 * SECOND
    assert [next_tick("15 1 * * * *", None, n * SECOND) // SECOND for n in (74, 75)] == [75, 3675]


def test_the_documented_forms_and_any_letter_case_work():
    start = "2030-01-01T00:00-05:00"
    firsts = [
        ticks(f"0 0 {days}", start, 1, "america/new_york")[0] for days in ("l * *", "* * 5L", "* * mon#2")
    ]
    assert firsts == ["31 00:00 EST", "25 00:00 EST", "14 00:00 EST"]


def test_a_bad_schedule_or_zone_is_refused_by_name():
    for schedule in ("", "soon", "61 * * * *", "0 0 30 2 *", "0 0 */31 2 MON#5", "0 0 * * 1#2/2", "* " * 7):
        with pytest.raises(Invalid, match="^schedule"):
            next_tick(schedule, None, 0)
    for zone in ("Mars/Olympus", "America", "../UTC", "zone.tab", "x" * 500):
        with pytest.raises(Invalid, match="^timezone"):
            next_tick("@daily", zone, 0)


FIELD = st.sampled_from(["*", "*/7", "1", "2-3", "0,30"]) | st.text("012*/,-L#W", min_size=1, max_size=5)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(FIELD, min_size=5, max_size=6), st.integers(10**15, 3 * 10**15))
def test_any_text_is_refused_or_ticks_later(fields, after):
    with suppress(Invalid):
        assert next_tick(" ".join(fields), "Australia/Lord_Howe", after) > after
