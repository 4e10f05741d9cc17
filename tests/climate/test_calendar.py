import numpy as np
import pandas as pd
import pytest

from made_climate import dates, series
from swelter.climate.calendar import (
    calendar_days,
    days_before,
    every_day,
    months_around,
    season_days,
    season_year,
)


@pytest.mark.parametrize(("calendar", "count"), [("standard", 366), ("noleap", 365)])
def test_a_leap_year_has_its_calendars_length(calendar, count):
    days = calendar_days(pd.Timestamp("2000-01-01"), pd.Timestamp("2000-12-31"), calendar)
    assert len(days) == count


@pytest.mark.parametrize(
    ("calendar", "day", "lag", "expected"),
    [
        ("standard", "2000-03-01", 1, "2000-02-29"),
        ("noleap", "2000-03-01", 1, "2000-02-28"),
        ("360_day", "2000-08-01", 1, "2000-07-30"),
        ("360_day", "2000-09-01", 60, "2000-07-01"),
        ("standard", "2000-01-01", 0, "2000-01-01"),
    ],
)
def test_a_lag_counts_days_of_the_calendar(calendar, day, lag, expected):
    assert days_before(pd.DatetimeIndex([day]), lag, calendar)[0] == pd.Timestamp(expected)


def test_every_day_opens_gaps_but_adds_no_day_that_the_calendar_lacks():
    time = pd.DatetimeIndex(["2000-02-27", "2000-03-01"], name="time")
    filled = every_day(series([1, 2], time).assign_attrs(source_calendar="noleap"))
    np.testing.assert_array_equal(filled, [1, np.nan, 2])


def test_a_season_across_new_year_counts_to_the_year_it_ends_in():
    days = season_days([2000], [12, 1, 2])
    assert (days[0], days[-1]) == (pd.Timestamp("1999-12-01"), pd.Timestamp("2000-02-29"))
    lead_in = pd.DatetimeIndex(["1999-10-15", "2000-04-15"])
    assert season_year(lead_in, [12, 1, 2]).tolist() == [2000, 2000]


@pytest.mark.parametrize("months", [[6, 7, 8], range(1, 13)])
def test_other_seasons_keep_the_calendar_year(months):
    time = dates(1999, 2000)
    np.testing.assert_array_equal(season_year(time, list(months)), time.year)


@pytest.mark.parametrize(
    ("months", "before", "after", "expected"),
    [
        ([6, 7, 8], 31, 0, (5, 6, 7, 8)),
        ([6, 7, 8], 32, 1, (4, 5, 6, 7, 8, 9)),
        ([3], 29, 0, (1, 2, 3)),
        ([1], 1, 0, (1, 12)),
    ],
)
def test_lead_in_months(months, before, after, expected):
    assert months_around(months, before, after) == expected
