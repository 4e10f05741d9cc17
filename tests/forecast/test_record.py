"""A record that the first release began, with a model that it saved, goes on."""

import zipfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

from swelter.forecast.issuing.bulletin import Bulletin
from swelter.forecast.issuing.record import extend, read_latest, retract
from swelter.forecast.model import ForecastModel
from swelter.forecast.retraining import ForecastEvaluator
from swelter.study.new_data import with_data

STORED = Path(__file__).parents[1] / "registry" / "stored" / "format-1"
RELEASED = (
    "region variant lead model issued valid forecast lower upper forecast_temperature "
    "lower_temperature upper_temperature normal cold warm version recorded"
)


@pytest.fixture
def released(tmp_path):
    with zipfile.ZipFile(STORED / "forecast.zip") as bundle:
        bundle.extractall(tmp_path)
    return ForecastModel.load(tmp_path / "results/blend"), xr.load_dataset(STORED / "forecast.nc")


def test_its_rows_are_scored_retracted_and_worded_without_probabilities(released, tmp_path):
    model, data = released
    old = (
        model.predict({"world": data}, "2005-03-01").query("issued.dt.month == 3").assign(version=1)
    )
    old["recorded"] = old["issued"].dt.strftime("%Y-%m-%dT06:00:00Z")
    (folder := tmp_path / "record").mkdir()
    old[RELEASED.split()].to_csv(folder / "issued.csv", index=False)

    assert len(retract(folder, date(2005, 3, 12), "a test", {}, seed=0)) == 2
    new = model.predict({"world": data}, end="2005-06-01").assign(version=1)
    observed = old[["region", "variant", "valid", "observed_temperature"]]
    record = extend(folder, new, observed, seed=0)
    counts = record.assign(retracted=record["retracted"].notna(), all=1).groupby("lead")
    assert counts[["all", "late", "retracted", "scored"]].sum().values.tolist() == 2 * [
        [5, 1, 1, 3]
    ]
    kept = old[old["issued"] != "2005-03-12"]
    rmse = ((kept["forecast"] - kept["observed"]) ** 2).groupby(kept["lead"]).mean() ** 0.5
    skill = pd.read_csv(folder / "skill.csv", index_col="lead")
    pd.testing.assert_series_equal(skill["rmse"], rmse, check_names=False)

    bulletin = Bulletin.of(read_latest(folder), date(2005, 6, 1))
    assert bulletin.basis == (
        "Issued on Saturday 28 May 2005, from temperatures up to Friday 27 May 2005 (5 days ago)."
    )
    assert list(bulletin.rows) == ["Week from", "°C", "90% interval", "From normal"]


def test_a_forecast_is_not_scored_by_the_variable_of_a_later_version(released, tmp_path):
    model, data = released
    issue = model.predict({"world": data}, end="2005-06-01").assign(version=1)
    means = replace(model, study=with_data(model.study, {"world": data})).observations(
        date(2005, 5, 1)
    )
    maxima = means.assign(variable="tasmax", observed_temperature=means["observed_temperature"] + 6)
    assert extend(tmp_path, issue, maxima, seed=0)["observed"].isna().all()
    for observed in (means, maxima):
        record = extend(tmp_path, issue, observed, seed=0)
        truth = issue[["valid"]].merge(means)["observed_temperature"]
        assert record["observed_temperature"].tolist() == pytest.approx(truth.tolist())


def test_weeks_that_began_before_the_data_are_no_observations(released):
    model, data = released
    given = with_data(model.study, {"world": data.sel(time=slice("2005-03-07", None))})
    assert replace(model, study=given).observations(date(2005, 1, 1))[
        "valid"
    ].min() == pd.Timestamp("2005-03-12")


def test_a_champion_that_assumed_less_latency_is_not_the_yardstick(released, tmp_path):
    model, data = released
    gains = []
    for latency in (0, 5):
        response = model.study.response.model_copy(update={"latency": latency})
        today = with_data(model.study, {"world": data}).model_copy(update={"response": response})
        evidence = ForecastEvaluator(model, tmp_path / "results", today).against(
            tmp_path / "results"
        )
        gains.append(evidence.gain)
    assert gains[0].estimate == pytest.approx(0, abs=1e-3)
    assert gains[1] is None
