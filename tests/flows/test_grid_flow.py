"""A grid with a planted gradient in the soil's effect, and the report on many sites."""

import numpy as np
import pytest
import xarray as xr
from sklearn.metrics import roc_auc_score

import made_up_results as made_up
import swelter_flows
from studies import DEFAULT, default_study, write_study
from swelter.attribution.degrees.in_process import cross_fit
from swelter.attribution.degrees.tables import latest_decade
from swelter.attribution.samples import read_samples
from swelter.errors import DataError, RegistryError, StudyError
from swelter.extension import Request
from swelter.report.attribution.pages import report_page
from swelter.study.overlay import merge

CELLS = {"land": 0, "land_east": 1.5, "forcing": 3, "drying": 0.07, "memory": 2}
ON_FILES = {
    "data": {"land": {"use": "gridded", "path": "land.nc"}},
    "target": {"data": "land", "in_base_bootstrap": False},
    "land": {"data": "land", "layers": ["swvl1"]},
}
GRID = merge(merge(DEFAULT, ON_FILES), {"sites": None, "target": {"grid": True}})


@pytest.fixture(scope="module")
def results(module_workdir):
    world = default_study(data={"world": {"cells": CELLS}}).data["world"]
    data = world.read(Request(variables=("tasmax", "swvl1"))).sel(
        lat=[45, 47.5], lon=[-2.5, 2.5, 7.5]
    )
    data = data[["tasmax", "swvl1"]]
    data["tasmax"][:, 1, 0] = np.nan  # the sea
    data["swvl1"][:, 1, 2] = np.nan
    data.to_netcdf("land.nc")
    return swelter_flows.run(write_study(module_workdir, GRID))


@pytest.fixture(scope="module")
def maps(results):
    return xr.load_dataset(results.folder / "maps.nc")


def test_the_planted_gradient_is_found_and_cells_without_data_are_left_out(results, maps):
    planted = 1.5 * np.array([2, 4, 6]) / 8
    assert maps["soil_slope"].sel(lat=45).to_numpy() == pytest.approx(planted, abs=0.3)
    shares = maps[["share_circulation", "share_land", "share_forcing"]].sel(lat=45).to_dataarray()
    assert shares.sum("variable").to_numpy() == pytest.approx(100)
    assert maps["auc"].sel(lat=47.5).isnull().to_numpy().tolist() == [True, False, True]
    parts = (
        maps[["circulation", "land", "forcing", "unexplained"]]
        .to_dataarray()
        .sum("variable", skipna=False)
    )
    xr.testing.assert_allclose(parts, maps["anomaly"])
    said = results.report.read_text(encoding="utf-8")
    assert "Averaged over 4 cells, the hot days of 2003-2012 were" in said
    assert "1 of 5 cells could not be studied" in said


def test_a_cell_agrees_with_its_own_study_and_with_the_registered_model(results, maps):
    place = {"lat": 45, "lon": 2.5}
    study = default_study(**ON_FILES, sites={"here": place | {"box_km": 1}})
    samples = read_samples(study, "here")
    alone = latest_decade(cross_fit(samples, study).table(1), "extreme")
    for part, row in alone.iterrows():
        assert row["low"] < maps[part].sel(place) < row["high"]

    (model,) = results.models
    found = swelter_flows.predict(model.name, "2007-06-01", "2012-08-31").query(
        "lat == 45 and lon == 2.5"
    )
    area = roc_auc_score(samples.extreme[samples.split("test")], found["probability"])
    assert area == pytest.approx(float(maps["auc"].sel(place)), abs=1e-4)
    assert swelter_flows.show_model(model.name)["name"] == "small.grid.base"
    assert swelter_flows.export_model(model.name).exists()
    with pytest.raises(RegistryError, match="not an attribution ensemble"):
        swelter_flows.event(model.name, "2010-07-01", "2010-07-14")


def test_a_grid_is_checked_and_needs_gridded_data_and_no_sites(results):
    (description,) = swelter_flows.check("study.yaml").descriptions.values()
    assert description.startswith("5 cells with data")
    with pytest.raises(DataError, match="target must be on a latitude-longitude grid"):
        swelter_flows.check("study.yaml", ["target.data=world"])
    with pytest.raises(StudyError, match="takes the place of `sites`"):
        default_study(target={"grid": True})


def test_many_sites_get_maps_in_place_of_a_section_each(tmp_path):
    site, variant, tables, shap = made_up.case(members=2, refits=2)
    cases = [
        (f"{site} {n}", variant, tables, shap.assign_attrs(site_lat=40.0 + n)) for n in range(9)
    ]
    page = report_page(made_up.write(tmp_path, *cases))
    assert list(page.plots()) == ["sites.base.shares", "sites.base.skill"]
    dots = page.plots()["sites.base.skill"].figure().axes[0].collections[0]
    assert dots.get_offsets()[:, 1].tolist() == list(range(40, 49))
    assert dots.get_array().tolist() == pytest.approx([tables["skill"]["auc"][0]] * 9)
