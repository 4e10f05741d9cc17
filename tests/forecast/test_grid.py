import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import swelter_flows
from forecast.made_up import daily_world, data_of, red_noise, study, training_of
from studies import write_study
from swelter.errors import DataError
from swelter.forecast.fitting.refit import refit
from swelter_flows.cli import app
from swelter_plugins.forecasters.ridge import Ridge

BLEND = "cells.grid.base.blend"
STUDY = {
    "name": "cells",
    "kind": "forecast",
    "data": {"world": {"use": "gridded", "path": "world.nc"}},
    "years": {"train": "1990-2000", "validation": "2001-2002", "test": "2003-2005"},
    "leads": [1, 2],
    "issue": "thursday",
    "response": {"data": "world", "grid": True, "components": 2},
    "forecasters": ["ridge"],
    "events": {"warm": {"above": 18}},
}
WEST, EAST = {"lon": [10, 11]}, {"lon": [13, 14]}


def world():
    """Return a slow pattern in the west, and noise in the east."""
    random, time = np.random.default_rng(0), pd.date_range("1990", "2006-03-20", unit="ns")
    tas = random.normal(size=(len(time), 3, 5))
    tas[:, :, :2] += 2 * red_noise(random, (len(time), 1, 1), 0.95)
    tas[:, :, 3:] += 3 * random.normal(size=(len(time), 1, 1))
    tas += 10 - 8 * np.cos(2 * np.pi * time.day_of_year.to_numpy() / 365.25)[:, None, None]
    tas[:, 0, 2] = tas[:3000, 2, 2] = tas[-400:-300, 0, 0] = np.nan
    coords = {"time": time, "lat": [40.0, 41, 42], "lon": [10.0, 11, 12, 13, 14]}
    return xr.Dataset({"tas": (("time", "lat", "lon"), tas, {"units": "degC"})}, coords)


@pytest.fixture(scope="module")
def results(module_workdir):
    world().to_netcdf("world.nc")
    return swelter_flows.run(write_study(module_workdir, STUDY))


@pytest.fixture(scope="module")
def maps(results):
    return xr.load_dataset(results.folder / "maps.nc")


def test_the_skill_lies_where_it_was_planted(maps):
    assert set(maps["model"].values) == {"blend", "ridge", "climatology", "persistence"}
    blend = maps.sel(model="blend", lead=1)
    assert (blend["skill"].sel(WEST) > 0.3).all()
    assert (abs(blend["skill"].sel(EAST)) < 0.05).all()
    assert blend["skilful"].sel(WEST).all()
    assert not blend["skilful"].sel(EAST).any()


def test_cells_without_enough_data_are_left_out_and_counted(results, maps):
    assert maps["rmse"].sel(model="blend", lead=1).isnull().sum() == 2
    assert results.table("notes")["note"].tolist() == [
        "Cells with too few training weeks to be forecast: 1."
    ]


def test_the_grids_scores_are_the_mean_of_its_cells(results, maps):
    rmse = ((maps["forecast"] - maps["observed"]) ** 2).mean("issued") ** 0.5
    np.testing.assert_allclose(maps["rmse"].sel(model="blend"), rmse, rtol=1e-4)
    skill = results.table("skill").query("model == 'blend'")
    assert set(skill["region"]) == {"grid"}
    np.testing.assert_allclose(skill["rmse"], rmse.mean(["lat", "lon"]), rtol=0.01)
    rpss = maps["rpss"].sel(model="blend").mean(["lat", "lon"])
    np.testing.assert_allclose(skill["rpss"], rpss, atol=0.01)


def test_one_registered_model_repeats_every_cells_test_forecast(results, maps):
    assert {model.name.split(".")[1] for model in results.models} == {"grid"}
    again = swelter_flows.predict(BLEND, "2004-07-01", "2004-07-01").set_index(
        ["lead", "lat", "lon"]
    )
    tested = maps.sel(issued="2004-07-01", drop=True)[["forecast", "lower", "p_hot"]]
    tested = tested.to_dataframe().dropna()
    assert len(again) == 2 * 13
    np.testing.assert_allclose(again[list(tested)], tested, atol=2e-3)
    observed = world()["tas"].sel(time=slice("2004-07-08", "2004-07-14"), lat=42, lon=11).mean()
    week = maps.sel(issued="2004-07-01", lead=2, lat=42, lon=11)
    assert (week["observed"] + week["normal"]).item() == pytest.approx(observed.item(), abs=1e-4)


def test_the_report_begins_with_maps_from_the_end_of_the_files(results, maps):
    assert results.figures[:2] == ["anomaly.base", "terciles.base"]
    assert {"skill-map.base", "rpss-map.base", "reliability.base"} <= set(results.figures)
    assert "Issued on Tuesday 21 March 2006" in results.report.read_text()
    latest = swelter_flows.predict(BLEND).set_index(["lead", "lat", "lon"])["forecast"]
    np.testing.assert_allclose(maps["latest_forecast"].to_series().dropna(), latest, atol=1e-4)


def test_the_record_keeps_every_cell_and_draws_them(results, module_workdir):
    printed = CliRunner().invoke(app, ["record", "study.yaml"], catch_exceptions=False).stdout
    assert "in 46% of cells" in printed  # the six in the west
    folder = module_workdir / "mlruns/records/cells"
    assert len(pd.read_csv(folder / "issued.csv")) == 4 * 2 * 13
    assert (folder / "figures/terciles.base.png").exists()


def test_changing_later_days_changes_none_of_the_cells_inputs():
    own = study(response=STUDY["response"] | {"regions": None, "latency": 3}, predictors=[])
    changed = world().where(world().time < np.datetime64("2004-06-28"), 20)
    first, again = (data_of(own, [each]) for each in (world(), changed))
    steps = first.steps.of(["2004-06-30", "2004-07-01"])
    for take in (
        lambda data: data.inputs(data.own_predictors("grid"), steps, own.inputs),
        lambda data: data.local_inputs(steps, own.inputs),
    ):
        assert np.array_equal(take(first)[0], take(again)[0])
        assert not np.array_equal(take(first)[1], take(again)[1])


def test_what_the_components_leave_is_forecast_from_each_cells_own_past():
    own = study(response=STUDY["response"] | {"regions": None}, predictors=[])
    cells = world()
    cells["tas"][:] = red_noise(np.random.default_rng(0), cells["tas"].shape, 0.95)
    data = data_of(own, [cells])
    fit = refit(training_of(own, data, "grid"), Ridge(), 1, np.arange(2))
    steps = data.steps.new_year(2004) + 7 * np.arange(104)
    observed = data.observed("grid", steps + 7) / data.trend.scale(data.cells("grid"))
    explained = 1 - np.var(fit.predict(data, "grid", steps) - observed) / np.var(observed)
    assert explained > 0.65  # theory allows 0.75, and two of the 15 components a seventh of that


def test_regions_choose_the_cells_and_a_table_is_no_grid():
    west = {"humid": {"lat": [39.6, 42.4], "lon": [9.6, 11.4]}}
    own = study(response={"grid": True, "regions": west}, predictors=[])
    assert set(data_of(own, [world()]).where()["lon"]) == {10, 11}
    with pytest.raises(DataError, match="tas is not gridded"):
        data_of(own, [daily_world()])
