"""Bundles that earlier releases wrote. If one fails, mend the loader: never make it again."""

import zipfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import swelter_flows
from growing import working_in
from swelter.forecast.retraining import ForecastEvaluator
from swelter.registry.reading import results_folder
from swelter.registry.store import tracking_uri
from swelter.saved import FORMAT
from swelter.study.new_data import with_data

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    with working_in(tmp_path):
        yield STORED / f"format-{request.param}"


def table_in(bundle, name, *dates):
    with zipfile.ZipFile(bundle) as contents, contents.open(f"results/{name}.csv") as stream:
        return pd.read_csv(stream, parse_dates=list(dates))


def test_an_ensemble_gives_its_stored_probabilities(stored, monkeypatch):
    (model,) = swelter_flows.import_model(stored / "attribution.zip")
    assert model.name == "attribution d été.São Tomé.base"
    data = {"world": xr.load_dataset(stored / "attribution.nc")}
    days = table_in(stored / "attribution.zip", "days", "date").query("split == 'test'")
    found = swelter_flows.predict(model.name, "2005-06-01", "2005-08-31", data=data)
    assert found.date.tolist() == days.date.tolist()
    assert days.probability.std() > 0.01
    for column in ("probability", "calibrated_probability"):
        assert np.allclose(found[column], days[column], rtol=0, atol=1e-4)
    assert swelter_flows.show_model(model.name)["members"] == 2
    assert zipfile.is_zipfile(swelter_flows.export_model(model.name))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    served = mlflow.pyfunc.load_model(f"models:/{model.name}@champion").predict(data)
    assert np.allclose(served.probability[-len(days) :], days.probability, rtol=0, atol=1e-4)


def test_every_forecaster_gives_its_stored_forecasts(stored):
    models = swelter_flows.import_model(stored / "forecast.zip")
    data = {"world": xr.load_dataset(stored / "forecast.nc")}
    weeks = table_in(stored / "forecast.zip", "forecasts", "issued", "valid")
    assert len(models) == 7
    for model in models:
        found = swelter_flows.predict(model.name, "2005-03-01", "2005-11-30", data=data)
        both = found.merge(weeks, on=["region", "model", "lead", "issued", "valid"])
        assert len(both) == len(found) > 70
        for column in ("forecast", "lower", "upper", "forecast_temperature"):
            assert np.allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=0, atol=1e-3)
    assert zipfile.is_zipfile(swelter_flows.export_model(models[0].name))


@pytest.mark.parametrize("stored", range(2, FORMAT + 1), indirect=True)
def test_a_fit_of_extremes_gives_its_stored_numbers(stored):
    (model,) = swelter_flows.import_model(stored / "extremes.zip")
    numbers = table_in(stored / "extremes.zip", "extremes").set_index("quantity")
    found = swelter_flows.predict(model.name, value=numbers.at["magnitude", "value"]).iloc[0]
    for quantity, row in numbers.drop("magnitude").iterrows():
        again = found[[quantity, f"{quantity}_low", f"{quantity}_high"]].tolist()
        assert again == pytest.approx(row[["value", "low", "high"]].tolist())


@pytest.mark.parametrize("stored", [1], indirect=True)
def test_retraining_a_forecast_of_the_first_release_says_that_its_method_changes(stored):
    version = swelter_flows.import_model(stored / "forecast.zip")[0]
    model, results = swelter_flows.load_model(version.name).fitted, results_folder(version)
    study = with_data(model.study, {"world": xr.load_dataset(stored / "forecast.nc")})
    evaluator = ForecastEvaluator(model, results, study.model_copy(update={"method": "swelter"}))
    assert "changes from `paper` to `swelter`" in " ".join(evaluator.against(results).remarks)
