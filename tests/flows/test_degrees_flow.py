"""A study with swelter's own defaults, from the run to the registry, the report and an event."""

import json
import zipfile

import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import swelter_flows
from studies import DEFAULT, write_study
from swelter.errors import StudyError
from swelter.extension import Request
from swelter.registry.store import connect
from swelter.results import open_results
from swelter_flows.cli import app

NAME = "small.here.base"
PARTS = ["circulation", "land", "forcing", "index", "unexplained"]


@pytest.fixture(scope="module")
def results(module_workdir):
    study = write_study(
        module_workdir,
        DEFAULT,
        data={"world": {"years": "1880-2013", "sites": {"here": {"index": 1, "circulation": 3.5}}}},
        forcing={"variable": "gmst"},
        drivers={"index": {"data": "world"}},
        training={"members": 1, "refits": 2, "folds": 3},
        controls=["yesterday"],
        variants={"networks": {"degrees": {"model": "networks"}}},
    )
    return swelter_flows.run(study)


def test_every_studied_day_has_its_degrees(results):
    degrees = results.table("degrees", variant="yesterday")
    assert list(degrees) == ["site", "variant", "date", "anomaly", *PARTS]
    assert degrees["date"].equals(results.table("days", variant="base")["date"])
    assert degrees[PARTS].sum(axis=1).to_numpy() == pytest.approx(degrees["anomaly"])


def test_the_report_opens_with_degrees_and_says_what_the_control_showed(results):
    hot = results.table("decades", variant="base").query(
        "years == '2003-2012' and days == 'extreme'"
    )
    anomaly, circulation = hot.iloc[0], hot.iloc[1]
    said = [finding.headline for _, finding in results.findings.in_order()]
    assert said[0].startswith(
        f"The hot days of 2003-2012 were {anomaly.value:.1f}\xa0°C above the 1980-2000 normal: "
        f"circulation {circulation.value:+.1f}\xa0°C ({circulation.low:+.1f} to "
    )
    assert any(each.startswith("As a whole, the seasons of 2003-2012 were") for each in said)
    assert any("“yesterday”" in each and "the soil's effect survives" in each for each in said)
    assert "Here warming counts as circulation." not in said
    verdicts = results.table("verdicts").set_index("claim")["verdict"]
    assert verdicts["circulation is the largest driver"] == "robust"
    assert verdicts["higher index raises the risk"] == "robust"


def test_each_fold_and_its_shap_values_are_registered_and_travel_in_a_bundle(results):
    client, name = connect(), "small.here.networks"
    assert len(client.search_model_versions(f"name = '{NAME}.degrees-shap'")) == 1
    folds, shap = (
        client.search_model_versions(f"name = '{name}.degrees{s}'") for s in ("", "-shap")
    )
    assert (len(folds), len(shap)) == (3, 4)
    expected = swelter_flows.load_model(f"{name}.degrees/1").predict(
        None, "2010-06-01", "2010-08-31"
    )
    observed = results.table("degrees", variant="base").set_index("date").loc["2010", "anomaly"]
    assert (expected["anomaly"] - observed.to_numpy()).std() < 0.6 * observed.std()
    with zipfile.ZipFile(swelter_flows.export_model(name)) as bundle:
        assert "cross-fitted over 3 folds" in bundle.read("methods.md").decode()
    with zipfile.ZipFile(swelter_flows.export_model(NAME)) as bundle:
        assert "as a fading mean of 10 days" in bundle.read("methods.md").decode()
        runs = {run["name"]: run for run in json.loads(bundle.read("bundle.json"))["children"]}
    member, ensemble = runs["member 0"]["metrics"], client.get_run(results.models[0].run_id)
    for score in ("auc", "share.land"):  # the only member is the ensemble
        assert member[score] == pytest.approx([ensemble.data.metrics[score]])


def test_an_event_agrees_with_the_study_and_says_how_rare_it_was(results):
    done = CliRunner().invoke(app, ["event", NAME, "2010-07-01", "2010-07-14", "--out", "event"])
    assert done.stdout.startswith(
        "From 1 July 2010 to 14 July 2010, the maximum temperature at here"
    )
    event = pd.read_csv("event/event.csv", index_col="quantity")
    days = results.table("degrees", variant="base").set_index("date")["2010-07-01":"2010-07-14"]
    assert event["value"].to_numpy() == pytest.approx(days[["anomaly", *PARTS]].mean(), abs=1e-4)
    assert (event["low"] < event["high"])[PARTS].all()
    assert "probability_ratio" in pd.read_csv("event/extremes.csv")["quantity"].tolist()


def test_a_year_that_was_never_studied_gets_degrees_even_without_observations(results):
    variables = ("g500", "psl", "tasmax", "swvl1", "swvl2", "swvl3", "gmst", "index")
    data = swelter_flows.load_model(NAME).study.data["world"].read(Request(variables=variables))
    data["tasmax"] = data["tasmax"].where(data["time"] < pd.Timestamp("2013-07-01"))
    page = swelter_flows.event(NAME, "2013-07-01", "2013-07-31", data={"world": data})
    degrees = xr.load_dataset(page.with_name("event.nc"))["degrees"].to_pandas()
    truth = data["truth_g500"].sel(time="2013-07").squeeze()
    assert degrees["circulation"].corr(truth.to_series()) > 0.95
    assert degrees["unexplained"].isna().all()
    assert "was not observed; the drivers give circulation" in page.read_text(encoding="utf-8")
    reopened = open_results(page.parent)
    assert "event-degrees" in reopened.figures
    assert "the drivers give circulation" in reopened._repr_html_()
    with pytest.raises(StudyError, match="no column by which to choose"):
        reopened.table("event", variant="base")


def test_the_shap_values_of_the_degrees_add_up_to_the_parts(results):
    path = results.shap_path("here", "base").with_suffix(".degrees.nc")
    shap = xr.load_dataset(path)
    by_driver = shap["totals"].groupby("driver").sum().to_pandas()
    parts = shap["degrees"].to_pandas()[by_driver.columns]
    assert by_driver.to_numpy() == pytest.approx(parts.to_numpy(), abs=1e-6)
    assert {"swvl1_1", "swvl3_90", "gmst", "index"} < set(shap["feature"].values)


def test_rarity_rests_on_the_whole_record_and_bears_a_missing_first_day(results):
    variables = ("g500", "psl", "tasmax", "swvl1", "swvl2", "swvl3", "gmst", "index")
    data = swelter_flows.load_model(NAME).study.data["world"].read(Request(variables=variables))
    data["tasmax"].loc["2010-07-01"] = float("nan")
    data["g500"].loc["2010-07-13"] = float("nan")
    page = swelter_flows.event(NAME, "2010-07-01", "2010-07-14", data={"world": data}, out="gaps")
    about = xr.load_dataset(page.with_name("event.nc")).attrs
    assert "2 to 14 July 2010" in about["rarity"]
    assert "years in 1880-2013" in about["rarity_method"]
    assert "incomplete on 1 of the days" in about["degrees_lack"]
