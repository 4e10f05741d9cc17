"""Data that had not arrived by a day of issue must change nothing that was issued by that day."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from forecast.made_up import STUDY, daily_world, data_of, forecasts_of, study, training_of
from swelter.forecast.steps import DAYS

ISSUED = ["lead", "model", "issued", "valid", "forecast", "lower", "upper", "p_below", "p_hot"]
DAY = pd.Timedelta(days=1)
# Each series' last day, from its date. A weekly value may be dated at the start of its week.
LAST_DAY = {"daily": 0 * DAY, "weekly": 6 * DAY, "monthly": pd.offsets.MonthEnd()}
EVERY_FORECASTER = STUDY["forecasters"]


def sources(seed):
    """Return the daily temperature and field, and the field's mean by week and by month."""
    world = daily_world(seed) * (1 + seed / 2)
    mean = world["ts"].mean(["lat", "lon"]).to_series()
    weekly = mean.resample("W-WED", label="left", closed="left").mean()
    indices = {"weekly": weekly, "monthly": mean.resample("MS").mean()}
    return [world, world] + [
        xr.Dataset({name: ("time", each, {"spacing": name})}, {"time": each.index})
        for name, each in indices.items()
    ]


def late_study(method, latencies, forecasters=("ridge",)):
    response, field, weekly, monthly = latencies
    return study(
        method=method,
        response={"latency": response},
        predictors=[
            STUDY["predictors"][0] | {"latency": field},
            {"data": "world", "variables": "weekly", "latency": weekly},
            {"data": "world", "variables": "monthly", "latency": monthly},
        ],
        forecasters=list(forecasters),
    )


def changed_unless_arrived(own, day):
    """Return the sources with every value replaced that had not arrived by a day."""
    changed = []
    for series, first, other in zip(own.series(), sources(0), sources(1), strict=True):
        spacing = first[series.variable].attrs.get("spacing", "daily")
        arrival = first.indexes["time"] + LAST_DAY[spacing] + (1 + series.latency) * DAY
        changed.append(first.where(xr.DataArray(arrival <= day, dims="time"), other))
    return changed


@cache
def original(method, latencies, every):
    own = late_study(method, latencies, EVERY_FORECASTER if every else ["ridge"])
    return own, forecasts_of(own, data_of(own, sources(0)))


# The first day is before the test years: their first forecasts are issued in December.
@pytest.mark.parametrize("day", ["2003-12-24", "2005-03-05"])
@pytest.mark.parametrize(
    ("method", "latencies", "every"),
    [
        ("swelter", (0, 0, 0, 0), False),
        ("swelter", (23, 5, 3, 10), True),
        ("paper", (0,) * 4, False),
    ],
)
def test_no_forecast_interval_or_probability_changes(method, latencies, every, day):
    own, made = original(method, latencies, every)
    again = forecasts_of(own, data_of(own, changed_unless_arrived(own, day)))
    before = made["issued"] <= day
    assert set(made["model"][before]) == set(made["model"])
    pd.testing.assert_frame_equal(again[before][ISSUED], made[before][ISSUED], check_exact=True)
    after = ~before & (made["model"] != "climatology")
    assert (again["forecast"] != made["forecast"])[after].mean() > 0.9


@pytest.mark.parametrize("latencies", [(0, 0, 0, 0), (2, 5, 3, 10)])
@pytest.mark.parametrize("day", ["2005-02-28", "2005-03-01", "2005-03-10", "2005-03-11"])
def test_every_predictor_is_used_from_the_day_that_it_arrives_and_no_sooner(latencies, day):
    own, day = late_study("swelter", latencies), pd.Timestamp(day)
    first, again = (data_of(own, each) for each in (sources(0), changed_unless_arrived(own, day)))
    differs = (first.predictors != again.predictors) & first.predictors.notna()
    names = ["response.humid.residual", "ts.sea.mean", "weekly.world.mean", "monthly.world.mean"]
    for name, series, source in zip(names, own.series(), sources(0), strict=True):
        spacing = source[series.variable].attrs.get("spacing", "daily")
        arrivals = source.indexes["time"] + LAST_DAY[spacing] + (1 + series.latency) * DAY
        assert DAYS.issued([differs[name].idxmax()])[0] == arrivals[arrivals > day][0]


@pytest.mark.parametrize(("dated", "arrival"), [("start", 9), ("middle", 6), ("end", 3)])
def test_a_weekly_value_counts_from_the_end_of_its_week_and_only_until_the_next(dated, arrival):
    own = study(predictors=[{"data": "world", "variables": "weekly", "dated": dated}])
    world, _, weekly, _ = sources(0)
    weekly = weekly.drop_sel(time="2005-03-02")
    series = data_of(own, [world, weekly]).predictors.loc[
        DAYS.new_year(2005) :, "weekly.world.mean"
    ]
    lacking = DAYS.issued(series.index[series.isna()])
    assert lacking.equals(pd.date_range(f"2005-03-{arrival:02}", periods=7, unit="ns"))


@pytest.mark.parametrize(("method", "latency"), [("paper", 0), ("swelter", 0), ("swelter", 23)])
@pytest.mark.parametrize("lead", [1, 8])
def test_each_fold_learns_only_what_had_arrived_when_it_first_forecasts(method, latency, lead):
    own = study(method=method, response={"latency": latency})
    training = training_of(own, data_of(own, 2 * [daily_world()]))
    folds, validation = training.folds(lead), training.validation(lead)
    assert len(folds) == 5
    for fold in [*folds, validation]:
        last = max(training.valid(lead, n)[fold.stop - 1] for n in range(training.weekdays))
        assert last + latency <= training.steps[fold.scored.start]
    years = training.data.steps.first_day(training.valid(lead)).year
    assert years[folds[-1].scored].max() == 2000
    assert set(years[validation.scored]) == {2001, 2002, 2003}


@pytest.mark.parametrize(
    ("method", "latencies", "week"),
    [("paper", (0,) * 4, "2004-02-26"), ("swelter", (23, 5, 3, 10), "2004-02-03")],
)
def test_persistence_repeats_the_last_week_that_had_arrived(method, latencies, week):
    own, made = original(method, latencies, method != "paper")
    rows = made[(made["model"] == "persistence") & (made["issued"] == "2004-03-04")]
    assert rows["valid"].dt.strftime("%F").tolist() == ["2004-03-04", "2004-03-18"]
    days = pd.date_range(week, periods=7)
    normal = data_of(own, sources(0)).trend.normal(["humid"], days[:1]).item()
    latest = daily_world()["tas"].sel(time=days).mean().item() - normal
    np.testing.assert_allclose(rows["forecast"], latest, atol=1e-4)
