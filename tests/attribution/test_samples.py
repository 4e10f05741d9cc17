import numpy as np
import pandas as pd
import pytest
import xarray as xr

from studies import small_study
from swelter.attribution.samples import read_samples
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.study.new_data import with_data

VARIABLES = ("g500", "psl", "tasmax", "pr", "swvl1", "swvl2", "swvl3", "co2")


@pytest.fixture(scope="module")
def world():
    return small_study().data["world"].read(Request(variables=VARIABLES)).compute()


def samples_of(world, **changes):
    return read_samples(with_data(small_study(**changes), {"world": world}), "here")


def day(samples, date):
    return samples.days.indexes["time"].get_loc(date)


def changed_days(before, after):
    same = np.isclose(
        before.reshape(len(before), -1), after.reshape(len(after), -1), equal_nan=True
    )
    return np.flatnonzero(~same.all(axis=1)).tolist()


def test_a_day_feeds_only_the_days_after_it(world):
    bumped = world.copy(deep=True)
    bumped["g500"].loc["2010-07-10"] += 300
    bumped["swvl1"].loc["2010-07-10"] += 0.02
    lags = {"circulation": {"lags": [1, 3]}}
    before, after = samples_of(world, **lags), samples_of(bumped, **lags)
    tenth = day(before, "2010-07-10")
    assert before.layout.fields == ("g500", "g500_lag3", "psl", "psl_lag3")
    assert changed_days(before.inputs.fields[:, 0], after.inputs.fields[:, 0]) == [tenth + 1]
    assert changed_days(before.inputs.fields[:, 1], after.inputs.fields[:, 1]) == [tenth + 3]
    assert changed_days(before.inputs.scalars, after.inputs.scalars) == [
        *range(tenth + 1, tenth + 8)
    ]


def test_splits_are_whole_years_and_scalars_are_standardised_on_training_days(world):
    samples = samples_of(world)
    splits = samples.days["split"].to_series().groupby(samples.days["year"].to_numpy())
    assert splits.nunique().max() == 1
    assert splits.first().value_counts().to_dict() == {"train": 22, "test": 6, "validation": 5}
    training = samples.inputs.scalars[samples.split("train")]
    assert training.mean(axis=0) == pytest.approx(0, abs=1e-5)
    assert training.std(axis=0) == pytest.approx(1, abs=1e-5)
    reference = samples.days["year"].to_numpy() <= 2000
    assert samples.extreme[reference].mean() == pytest.approx(0.1, abs=0.02)


def test_a_day_with_a_gap_is_dropped_and_a_dead_cell_is_masked(world):
    holed = world.copy(deep=True)
    holed["tasmax"].loc["1990-07-01"] = np.nan
    holed["psl"][holed.indexes["time"].get_loc("2008-06-15"), 2, 2] = np.nan
    holed["g500"][:, 0, 0] = np.nan
    samples = samples_of(holed)
    dropped = samples.days.indexes["time"][samples.split("dropped")]
    assert dropped.strftime("%F").tolist() == ["1990-07-01", "2008-06-16"]
    assert samples.fields.index["masked"].sum() == 1
    assert not samples.inputs.fields[:, 0, 0, 0].any()


def test_files_of_summers_only_lose_just_the_days_without_their_lags(world):
    samples = samples_of(world.sel(time=world.time.dt.month.isin([6, 7, 8])))
    dropped = samples.days.indexes["time"][samples.split("dropped")]
    assert set(dropped.strftime("%m-%d")) == {f"06-0{number}" for number in range(1, 8)}


def test_a_season_across_new_year_stays_in_one_split(world):
    days = samples_of(world, target={"months": [12, 1, 2]}).days
    assert days["split"].sel(time=["2006-12-01", "2007-02-28"]).values.tolist() == ["test"] * 2
    assert days["split"].sel(time="2006-02-28") != "test"


def test_training_days_that_would_see_a_test_year_are_dropped(world):
    years = {"reference": "1990-2012", "train": "1990-2012", "test": "1985-1989"}
    samples = samples_of(world, years=years, target={"months": [1, 2, 3]})
    dropped = samples.days.indexes["time"][samples.split("dropped")]
    assert dropped.equals(pd.date_range("1990-01-01", "1990-01-07"))


def test_detrending_removes_a_planted_trend(world):
    rising = world.assign(g500=world.g500 + 40 * (world.time.dt.year - 1990))
    rising["g500"].attrs = world.g500.attrs

    def test_mean(**changes):
        samples = samples_of(rising, **changes)
        return samples.inputs.fields[samples.split("test"), 0].mean()

    assert test_mean() > 1
    assert abs(test_mean(circulation={"detrend": True})) < 0.15


def test_the_controls_inputs(world):
    changes = {"forcing": {"variable": "year"}, "extras": {"noise": True, "yesterday": True}}
    days = samples_of(world, land=None, **changes).days
    assert days["driver"].values.tolist() == ["forcing", "noise", "yesterday"]
    year, noise, yesterday = days["value"].T
    assert (year == days["year"]).all()
    assert yesterday.sel(time="1995-07-02") == days["tasmax_anomaly"].sel(time="1995-07-01")
    assert abs(xr.corr(noise, days["tasmax_anomaly"])) < 0.06


def test_a_refit_draws_whole_training_years(world):
    samples = samples_of(world)
    plan = samples.refit_plan(0, 0)
    assert set(plan.train) < set(samples.split("train"))
    assert set(np.unique(samples.days["year"][plan.train], return_counts=True)[1] % 92) == {0}
    assert len(plan.train) == len(samples.split("train"))
    assert np.array_equal(plan.validation, samples.split("validation"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": {"percentile": 99.5, "months": [7]}}, "train years .* at least 30 extreme"),
        ({"years": {"test": "2013"}}, r"test years \(2013\) .* is missing on 100%"),
        ({"years": {"reference": "1900-1930"}}, "no days in the reference years 1900-1930"),
        ({"sites": {"here": {"lon": 35}}}, r"site 'here' \(lat 46.5, lon 35\) is outside"),
        ({"circulation": {"variables": ["g200"]}}, "g200"),
    ],
)
def test_data_that_cannot_answer_the_study_are_refused(world, changes, message):
    with pytest.raises(DataError, match=message):
        samples_of(world, **changes)
