"""A table of stations: each model answers for its own station, and for its own question."""

import json
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server

import swelter
from commanding import command, refusal
from growing import working_in
from studies import write_study
from swelter.errors import RegistryError
from swelter.registry.store import tracking_uri

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_figures")]

NORTH, SOUTH = "heat.north.base", "heat.south.base"
STUDY = {
    "name": "heat",
    "kind": "extremes",
    "data": {
        "stations": {
            "use": "table",
            "path": "stations.csv",
            "site_column": "station",
            "variables": {"tasmax": {"units": "degC"}},
        },
        "globe": {"use": "table", "path": "gmst.csv", "variables": {"gmst": {"units": "degC"}}},
    },
    "target": {"data": "stations"},
    "warming": {"data": "globe", "change": 1.2},
    "resamples": 200,
}


def write_data(until="2011-12-31", latest_gmst=0.89, **changes):
    random, days = np.random.default_rng(0), pd.date_range("1975", "2012-12-31", name="date")
    cycle = 18 - 9 * np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 20) / 365)
    table = pd.DataFrame(cycle[:, None] + random.normal(0, 3, (len(days), 2)), days).round(1)
    table.columns = pd.Index(["north", "south"], name="station")
    for station, (span, change) in changes.items():
        table.loc[span, station] = change(table.loc[span, station])
    table[:until].stack().dropna().rename("tasmax").to_csv("stations.csv")
    years = pd.RangeIndex(1970, 2013, name="year")
    gmst = pd.Series(np.linspace(0, 0.85, len(years)) + random.normal(0, 0.05, len(years)), years)
    gmst[2012] = latest_gmst
    gmst.loc[: int(until[:4])].round(2).rename("gmst").to_csv("gmst.csv")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, prefect_api):
    with working_in(tmp_path_factory.mktemp("stations"), prefect_api) as folder:
        write_data()
        swelter.run(write_study(folder, STUDY))
    return folder


@pytest.fixture
def stations(fitted, tmp_path, prefect_api):
    with working_in(shutil.copytree(fitted, tmp_path / "copy"), prefect_api) as folder:
        yield folder


def champions():
    return {each.name: each.version for each in swelter.list_models() if each.alias == "champion"}


def pyfunc(monkeypatch, name=NORTH):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    return mlflow.pyfunc.load_model(f"models:/{name}@champion")


@pytest.mark.parametrize("gmst", [8.9, 0.089])
def test_a_slipped_decimal_in_the_global_mean_is_not_promoted(stations, gmst):
    write_data("2012-12-31", latest_gmst=gmst)
    assert "gmst looks corrupt on 2012-01-01: it jumps" in refusal("retrain", "study.yaml")
    assert champions() == {NORTH: 1, SOUTH: 1}


@pytest.mark.parametrize(
    ("factor", "complaint"), [(0, "zero at south for 31 days"), (10, "lies between -95 and 65")]
)
def test_one_stations_fault_blocks_no_other(stations, factor, complaint):
    july = slice("2012-07-01", "2012-07-31")
    write_data("2012-12-31", south=(july, lambda days: factor * days))
    assert complaint in refusal("predict", SOUTH, "--data", "study.yaml")
    assert "2012" in command("predict", NORTH, "--data", "study.yaml")
    assert "south (base): " in refusal("retrain", "study.yaml")
    assert champions() == {NORTH: 2, SOUTH: 1}
    assert len(swelter.list_models()) == 3


def test_a_table_that_has_lost_its_last_weeks_replaces_no_champion(stations):
    write_data("2011-12-10")
    assert "ends on 2011-12-10, but reached 2011-12-31" in refusal("retrain", "study.yaml")


def test_a_champion_that_answers_another_question_is_not_served_silently(stations, monkeypatch):
    before = swelter.predict(NORTH, value=33)
    command("run", "study.yaml", "--set", "target.days=3")
    assert "version 2 differs in target.days" in refusal("predict", NORTH, "--value", "33")
    with pytest.raises(RegistryError, match="another question"):
        swelter.load_model(f"{NORTH}@champion")
    pd.testing.assert_frame_equal(swelter.predict(f"{NORTH}/1", value=33), before)
    assert "another question" in pyfunc(monkeypatch).predict(None)["warning"][0]

    command("models", "promote", SOUTH)
    assert command("predict", SOUTH, "--value", "33")
    command("run", "study.yaml")
    pd.testing.assert_frame_equal(swelter.predict(NORTH, value=33), before)
    assert "warning" not in pyfunc(monkeypatch).predict(None)
    assert "differs in target.days" in refusal("predict", SOUTH)

    for version in (f"{NORTH}/2", f"{NORTH}/1", f"{SOUTH}/1"):  # both are rolled back
        command("models", "promote", version)
    command("run", "study.yaml", "--set", "target.days=3")
    command("retrain", "study.yaml", "--set", "target.days=3")
    assert "differs in target.days" in refusal("predict", SOUTH)
    command("retrain", "study.yaml")
    assert command("predict", SOUTH, "--value", "33")


def test_each_mistake_with_the_dates_gets_its_own_cause(stations):
    write_data(north=(slice("2005-07-01", "2005-07-31"), lambda days: days * np.nan))

    def asked(start, end):
        return "predict", NORTH, "--data", "study.yaml", "--start", start, "--end", end

    assert "but none for a 1-day spell from 2005-07-05" in refusal(
        *asked("2005-07-05", "2005-07-25")
    )
    assert "2011-12-31" in refusal(*asked("2015-07-01", "2015-07-31"))
    assert "is after the end" in refusal(*asked("2010-07-03", "2010-07-01"))
    assert "2010-01" in command(*asked("2010-01-01", "2010-01-03"))


def test_mlflows_server_has_a_signature_and_says_why_it_refuses(stations, monkeypatch):
    model = pyfunc(monkeypatch)

    def post(**request):
        reply = scoring_server.invocations(json.dumps(request), "application/json", model, None)
        return json.loads(reply.response)["predictions"]

    assert {"start", "end", "value"} < {each.name for each in model.metadata.signature.params}
    (rated,) = post(inputs={}, params={"value": [33.0]})
    assert rated["return_period"] == swelter.predict(NORTH, value=33)["return_period"][0]
    span = {"start": "2010-01-01", "end": "2011-12-31"}
    for inputs in ("study.yaml", {"stations": "stations.csv"}):
        assert [row["year"] for row in post(inputs=inputs, params=span)] == [2010, 2011]
    with pytest.raises(MlflowException) as refused:
        post(inputs={"station": "stations.csv"})
    assert refused.value.get_http_status_code() == 400
    assert "the model reads no 'station'" in refused.value.serialize_as_json()


@pytest.mark.parametrize("address", ["file:./elsewhere", "elsewhere"])
def test_a_folder_is_no_tracking_address(stations, monkeypatch, address):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    for words in (("models", "list"), ("run", "study.yaml"), ("predict", NORTH)):
        assert "a plain folder cannot hold a registry" in refusal(*words)
    assert not Path("elsewhere").exists()


def test_what_the_cache_and_the_runs_share_is_stored_once(fitted):
    files = list(fitted.glob("mlruns/artifacts/*/artifacts/model/data/model/*.safetensors"))
    cached = {path.stat().st_ino for path in fitted.glob("mlruns/cache/results/**/*.safetensors")}
    assert len(files) == 2
    assert {path.stat().st_ino for path in files} <= cached
