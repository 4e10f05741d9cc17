from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import swelter_flows
from growing import FORECAST, working_in, write_data
from studies import write_study
from swelter.errors import DataError, StudyError
from swelter.forecast import model as model_module
from swelter.forecast.issuing import record as issued_module
from swelter_flows.api import retrain as retraining
from swelter_flows.cli import app
from swelter_flows.scheduling.run_one import keep_up_to_date

pytestmark = pytest.mark.usefixtures("blank_figures")

BLEND = "weeks.here.base.blend"


@pytest.fixture
def clock(monkeypatch):
    """Return a function that sets the day on which forecasts are made and recorded."""

    def set_day(day):
        for module in (issued_module, model_module):
            monkeypatch.setattr(module, "now", lambda: pd.Timestamp(day, tz="UTC"))

    return set_day


@pytest.fixture(scope="module")
def served(module_workdir):
    write_data(module_workdir)
    first = swelter_flows.retrain(write_study(module_workdir, FORECAST))
    assert {decision.outcome for decision in first} == {"first"}
    return module_workdir


def test_the_record_only_grows_and_is_scored_as_weeks_are_observed(served, clock, caplog):
    write_data(served, "2013-01-14")
    clock("2013-01-15T06:00")
    first = swelter_flows.record_forecasts("study.yaml")
    assert len(first) == 4 * 2
    assert first.observed.isna().all()
    issued = served / "mlruns/records/weeks/issued.csv"
    text = issued.read_text()
    swelter_flows.record_forecasts("study.yaml")
    assert issued.read_text() == text

    write_data(served, "2013-01-22")
    clock("2013-01-23T06:00")
    later = swelter_flows.record_forecasts("study.yaml")
    assert issued.read_text().startswith(text)
    scored = later.dropna(subset="observed")
    week = xr.load_dataset("station.nc").tas.sel(time=slice("2013-01-15", "2013-01-21"))
    assert (len(later), len(scored)) == (16, 4)
    assert np.allclose(scored.observed_temperature, week.mean().item(), atol=1e-4)
    skill = pd.read_csv(issued.with_name("skill.csv"), index_col="model")
    errors = (scored.forecast_temperature - week.mean().item()).abs().set_axis(scored.model)
    assert np.allclose(skill.rmse, errors[skill.index], atol=1e-4)
    assert "stale" not in caplog.text
    page = issued.with_name("bulletin.html").read_text()
    assert "Issued on Wednesday 23 January 2013, from temperatures up to Tuesday 22" in page


def test_a_forecast_recorded_after_its_week_is_not_scored_and_a_stale_feed_is_named(
    served, clock, caplog
):
    write_data(served, "2013-01-24")
    clock("2013-02-05")
    swelter_flows.record_forecasts("study.yaml")
    assert "stale: they allow no forecast after 2013-01-25, 11 days ago" in caplog.text
    write_data(served, "2013-02-07")
    clock("2013-02-08")
    record = swelter_flows.record_forecasts("study.yaml").query("model == 'blend'")
    tardy = record[record.issued == "2013-01-25"]
    assert tardy.observed.notna().all()
    assert tardy.scored.tolist() == [False, True]
    skill = pd.read_csv(served / "mlruns/records/weeks/skill.csv").query("model == 'blend'")
    assert skill.weeks.tolist() == [2, 3]


def test_a_retracted_forecast_leaves_the_score_but_not_the_record(served, clock):
    def spoil(data):
        data.tas.loc["2013-02-10":] += 4
        return data

    def record(day, **changes):
        write_data(served, day, **changes)
        clock(f"{day}T23:59" if changes else f"{day}T23:59:30")
        table = swelter_flows.record_forecasts("study.yaml")
        return table[table.issued == "2013-02-12"]

    folder = served / "mlruns/records/weeks"
    wrong = record("2013-02-11", station=spoil).query("model == 'blend'")
    text = (folder / "issued.csv").read_text()
    arguments = ["retract", "study.yaml", "2013-02-12", "--model", "blend", "--reason", "=A sensor"]
    assert "Retracted 2 " in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    with pytest.raises(StudyError, match="no standing forecast issued on 2013-02-12, model blend"):
        swelter_flows.retract_forecasts("study.yaml", "2013-02-12", "again", model="blend")
    assert (folder / "issued.csv").read_text() == text
    assert len(record("2013-02-11", station=spoil)) == 8  # the same forecast is not put back
    assert len(record("2013-02-11")) == 10  # but one from mended data is

    rows = record("2013-02-25").query("model == 'blend'")
    assert rows.forecast[:2].tolist() == wrong.forecast.tolist()
    assert rows.reason[:2].tolist() == 2 * ["'=A sensor"]
    assert rows.scored.tolist() == [False, False, True, True]


def test_a_corrupt_feed_reaches_neither_the_record_nor_the_reports_bulletin(served):
    def fahrenheit(data):
        data.tas.loc["2013-03-08":] = 1.8 * data.tas.loc["2013-03-08":] + 32
        return data

    write_data(served, "2013-03-10", station=fahrenheit)
    text = (issued := served / "mlruns/records/weeks/issued.csv").read_text()
    with pytest.raises(DataError, match="looks corrupt"):
        swelter_flows.record_forecasts("study.yaml")
    assert issued.read_text() == text
    assert set(swelter_flows.run("study.yaml").table("bulletin").data_until) == {"2012-12-31"}


def test_data_that_come_sooner_than_their_latency_give_no_issue_in_the_future(served, clock):
    write_data(served, "2013-01-14")
    model = swelter_flows.load_model(BLEND).fitted
    (response,) = model.reductions
    late = replace(response, series=response.series.model_copy(update={"latency": 5}))
    for today, issued in (("2013-01-25", "2013-01-20"), ("2013-01-17", "2013-01-17")):
        clock(today)
        made = replace(model, reductions=[late]).predict().iloc[0]
        assert (made.issued, (made.issued - made.data_until).days) == (pd.Timestamp(issued), 6)


def test_a_schedule_records_when_the_challenger_fails_but_not_from_bad_data(served, monkeypatch):
    write_data(served, "2013-01-29")
    schedule = swelter_flows.schedule("study.yaml", "0 3 * * 1")
    issued = served / "mlruns/records/weeks/issued.csv"
    for error, recorded in ((DataError, False), (MemoryError, True)):
        monkeypatch.setattr(retraining, "run_except", mock.Mock(side_effect=error("planted")))
        with pytest.raises(error):
            keep_up_to_date(schedule)
        assert (issued.exists() and "2013-01-30,2013-02-06" in issued.read_text()) == recorded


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
