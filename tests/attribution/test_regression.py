"""The default degrees, on a climate in which heat builds up and lifts the fields."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from studies import DEFAULT, default_study
from swelter.attribution.degrees.in_process import cross_fit, daily_of, fit_regression
from swelter.attribution.degrees.regression import Regression
from swelter.attribution.degrees.tables import event_table, latest_decade
from swelter.attribution.explain.claims import slopes_of
from swelter.attribution.samples import read_samples
from swelter.attribution.study import AttributionStudy
from swelter.climate.timeline import Timeline
from swelter.data.request import Request
from swelter.errors import StudyError
from swelter.study.load import parse_study
from swelter.study.new_data import with_data
from swelter.study.overlay import merge

DRIVERS = ["circulation", "land", "forcing"]
YEARS = {"reference": "1960-1990", "train": "1960-2006"}
QUICK = {"years": YEARS, "target": {"in_base_bootstrap": False}, "land": {"layers": ["swvl1"]}}


@pytest.fixture(scope="module")
def world():
    site = {"land": 1, "forcing": 2, "memory": 0, "buildup": {"lift": 5}}
    planted = {"years": "1958-2012", "rise": 30, "rise_gradient": 0.2, "ridging": 0.15}
    source = default_study(data={"world": planted | {"sites": {"here": site}}}).data["world"]
    return source.read(Request(variables=("g500", "psl", "tasmax", "pr", "swvl1", "co2"))).compute()


def prepared(world, more=None, **changes):
    study = with_data(default_study(**merge(QUICK, changes)), {"world": world, **(more or {})})
    return read_samples(study, "here"), study


def hottest_weeks(decades):
    """Return each driver's error, and whether its interval holds, in each year's hottest week."""
    heat, truth = decades.days["anomaly"].to_series(), decades.days["truth"].to_pandas().T
    weeks = []
    for _, season in heat.groupby(heat.index.year):
        days = pd.date_range(end=season.rolling(7).mean().idxmax(), periods=7, unit="ns")
        table = event_table(decades.parts.on(days), heat[days].to_numpy())
        table, true = table.set_index("quantity").loc[DRIVERS], truth.loc[days, DRIVERS].mean()
        held = true.between(table["low"], table["high"])
        weeks.append(pd.DataFrame({"error": table["value"] - true, "held": held}))
    return pd.concat(weeks).groupby(level=0)


def test_each_summers_hottest_week_is_recovered_within_its_intervals(world):
    weeks = hottest_weeks(cross_fit(*prepared(world)))
    errors = weeks["error"].apply(lambda error: error.abs().mean())
    # One small climate with a strong lift. benchmarks/degrees.py gives the mean over many.
    assert (errors[DRIVERS] < [0.45, 0.2, 0.15]).all()
    assert (weeks["held"].mean() > 0.8).all()


def test_named_lags_are_kept_and_the_interval_allows_for_the_days_left_out(world):
    samples, study = prepared(world, circulation={"lags": [1]})
    assert (study.degrees.lags, study.degrees.memory) == ((1,), 0)
    weeks = hottest_weeks(cross_fit(samples, study))
    assert weeks["error"].mean()["circulation"] < -0.4
    assert weeks["held"].mean()["circulation"] > 0.85
    assert default_study().degrees.lags == (0, 1)
    assert default_study().circulation.lags == (1,)


def test_a_written_out_study_keeps_its_degrees_and_a_stored_one_its_networks():
    study = default_study(drivers={"index": {"data": "world"}})
    assert parse_study(study.model_dump(mode="json"), "test").degrees == study.degrees
    stored = merge(DEFAULT, {"degrees": True, "drivers": {"index": {"data": "world"}}})
    migrated = parse_study(AttributionStudy.migrated(stored, 2), "test")
    assert (migrated.degrees.model, migrated.drivers["index"].timing) == ("networks", "during")


def test_networks_refuse_the_regressions_settings_and_take_the_classifiers_lags():
    with pytest.raises(StudyError, match="would ignore `lags`"):
        default_study(degrees={"model": "networks", "lags": [0, 2]})
    study = default_study(degrees={"model": "networks"}, circulation={"lags": [0, 2]})
    assert parse_study(study.model_dump(mode="json"), "test").circulation.lags == (0, 2)


def test_a_monthly_series_that_the_heat_caused_gets_nothing(world):
    monthly = world["tasmax"].squeeze(drop=True).to_series().resample("MS").mean()
    caused = {"sea": xr.DataArray(monthly, name="sea", attrs={"units": "degC"}).to_dataset()}
    changes = {"data": {"sea": "synthetic"}, "drivers": {"sea": {"data": "sea"}}}
    samples, study = prepared(world, caused, **changes)
    decades = cross_fit(samples, study)
    hot = latest_decade(decades.table(), "extreme")
    assert abs(hot["value"]["sea"]) < 0.15
    assert hot["low"]["forcing"] < hot["true_value"]["forcing"] < hot["high"]["forcing"]
    assert decades.margins(slopes_of(samples.days, study))["higher sea raises the risk"].low < 0


def test_the_parts_of_several_days_are_the_means_of_the_single_ones(world):
    single, five = (cross_fit(*prepared(world, target={"days": n})).days_table() for n in (1, 5))
    expected = single.set_index("date")[DRIVERS].rolling("5D").mean()["2003-07":"2003-08"]
    parts = five.set_index("date")[DRIVERS]["2003-07":"2003-08"]
    assert parts.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.1)


def test_files_of_one_season_lose_the_long_windows_and_no_day(world):
    summers = world.where(world["time"].dt.month.isin([4, 5, 6, 7, 8]))
    samples, study = prepared(summers, land={"use": "spi", "data": "world", "layers": None})
    regression, parts = fit_regression(samples, study)
    assert regression.terms.inputs == ["land:spi7", "land:spi30", "land:spi90"]
    assert parts.known.all()


def test_a_saved_regression_gives_the_same_parts(world, tmp_path):
    samples, study = prepared(world)
    regression, parts = fit_regression(samples, study)
    regression.save(tmp_path / "model")
    loaded = Regression.load(tmp_path / "model")
    again = loaded.parts(daily_of(samples, loaded.patterns), study)
    assert again.terms == pytest.approx(parts.terms)
    assert again.weights == pytest.approx(parts.weights)


def test_a_timelines_windows_are_those_of_pandas():
    days = pd.date_range("2000-01-01", "2001-12-31", unit="ns")
    time, timeline = Timeline.leading_to(days[days.month == 7], 10, "standard")
    assert (time[0], len(time)) == (pd.Timestamp("2000-06-21"), 82)
    values = pd.Series(np.random.default_rng(0).normal(size=len(time)), time)
    every_day = values.reindex(days)
    np.testing.assert_array_equal(timeline.lagged(values.to_numpy(), 3), every_day.shift(3)[time])
    _, week = timeline.window_means(values.to_numpy(), (0, 1, 7))
    np.testing.assert_allclose(
        week, every_day.fillna(0).rolling(6).mean().shift(2)[time], atol=1e-12
    )
    means = timeline.mean_operator(np.arange(len(time)), np.ones(4), np.ones(len(time), bool))
    np.testing.assert_allclose(means @ values.to_numpy(), values.rolling("4D").mean())
