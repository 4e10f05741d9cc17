from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import swelter_flows
from growing import FORECAST, working_in, write_data
from studies import write_study
from swelter.errors import DataError
from swelter_flows.api import retrain as retraining
from swelter_flows.cli import app
from swelter_flows.scheduling.run_one import keep_up_to_date

BLEND = "weeks.here.base.blend"


@pytest.fixture(scope="module")
def served(module_workdir):
    write_data(module_workdir)
    first = swelter_flows.retrain(write_study(module_workdir, FORECAST))
    assert {decision.outcome for decision in first} == {"first"}
    return module_workdir


def test_the_record_only_grows_and_is_scored_as_weeks_are_observed(served):
    write_data(served, "2013-01-14")
    first = swelter_flows.record_forecasts("study.yaml")
    assert len(first) == 4 * 2
    assert first.observed.isna().all()
    issued = served / "mlruns/records/weeks/issued.csv"
    text = issued.read_text()
    swelter_flows.record_forecasts("study.yaml")
    assert issued.read_text() == text

    write_data(served, "2013-01-22")
    later = swelter_flows.record_forecasts("study.yaml")
    assert issued.read_text().startswith(text)
    scored = later.dropna(subset="observed")
    week = xr.load_dataset("station.nc").tas.sel(time=slice("2013-01-15", "2013-01-21"))
    assert (len(later), len(scored)) == (16, 4)
    assert np.allclose(scored.observed_temperature, week.mean().item(), atol=1e-4)
    skill = pd.read_csv(issued.with_name("skill.csv"), index_col="model")
    errors = (scored.forecast_temperature - week.mean().item()).abs().set_axis(scored.model)
    assert np.allclose(skill.rmse, errors[skill.index], atol=1e-4)


def test_a_schedule_records_when_the_challenger_fails_but_not_from_bad_data(served, monkeypatch):
    write_data(served, "2013-01-29")
    schedule = swelter_flows.schedule("study.yaml", "0 3 * * 1")
    issued = served / "mlruns/records/weeks/issued.csv"
    for error, recorded in ((DataError, False), (MemoryError, True)):
        monkeypatch.setattr(retraining, "run", mock.Mock(side_effect=error("planted")))
        with pytest.raises(error):
            keep_up_to_date(schedule)
        assert (issued.exists() and "2013-01-29,2013-02-05" in issued.read_text()) == recorded


def test_a_forecast_bundle_predicts_on_an_empty_home(served, tmp_path):
    write_data(served, "2013-01-14")
    expected = swelter_flows.predict(BLEND)
    assert expected.valid.dt.day.tolist() == [15, 22]
    bundle = swelter_flows.export_model(BLEND, tmp_path / "weeks.zip")
    with working_in(tmp_path):
        assert len(swelter_flows.import_model(bundle)) == 4
        pd.testing.assert_frame_equal(swelter_flows.predict(BLEND), expected)
        for arguments, word in {
            ("models", "list"): "RMSE",
            ("models", "show", BLEND): "rmse_extreme",
            ("predict", BLEND): "2013-01-22",
            ("record", str(served / "study.yaml")): "scored",
        }.items():
            assert word in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_a_scrambled_year_is_refused_and_a_sound_one_is_promoted(served):
    def scramble(data):
        data.tas[{"time": slice(-365, None)}] = (
            data.tas.isel(time=slice(-365, None)).roll(time=180).values
        )
        return data

    write_data(served, "2013-12-31", station=scramble)
    with pytest.raises(DataError, match="in 2013 the RMSE"):
        swelter_flows.retrain("study.yaml")

    def revise(data):
        data.tas.loc["2000"] += 1
        data.tas.loc["2011-03-05":"2011-03-11"] += 1
        return data

    write_data(served, "2013-12-31", station=revise)
    decisions = swelter_flows.retrain("study.yaml")
    reasons = " ".join(next(each for each in decisions if each.name == BLEND).reasons)
    assert "New data: 2013." in reasons
    assert "Revised data change 3 test weeks, in 2011. The normal from the training" in reasons
    # Each model's own test years begin after all that it learnt from.
    own, theirs = (
        swelter_flows.predict(f"{BLEND}/{n}", "2010-12-01", "2014-01-01")
        .query("'2011-01-01' <= valid <= '2013-12-31'")
        .eval("(forecast_temperature - observed_temperature) ** 2")
        .mean()
        for n in (2, 1)
    )
    assert f"challenger {own**0.5:.3f} K, champion {theirs**0.5:.3f} K" in reasons
    assert [(each.outcome, each.champion) for each in decisions] == [("promoted", 2)] * 4
    assert swelter_flows.show_model(BLEND)["years"] == {
        **{"train": ["1995-2006"], "validation": ["2007-2010"], "test": ["2011-2013"]}
    }
    assert {each.outcome for each in swelter_flows.retrain("study.yaml")} == {"unchanged"}
