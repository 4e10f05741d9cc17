"""One station's record is never reported as several sites."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from data_files import days, field
from swelter.errors import StudyError
from swelter.study.load import load_studies
from swelter_flows.api.fetch import pending_downloads, requests_of
from swelter_flows.cli import app

SITES = {"sevilla": {"lat": 37.4, "lon": -6}, "oslo": {"lat": 59.9, "lon": 10.7}}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SWELTER_HOME", str(tmp_path / "home"))
    table = pd.DataFrame({"date": days(9), "tasmax (degC)": 30.0, "nao": 0.5})
    table.to_csv("one.csv", index=False)
    pd.concat([table.assign(site=name) for name in SITES]).to_csv("two.csv", index=False)
    field("tasmax", "degC", days(9), 30, lat=[37.4], lon=[-6]).to_netcdf("point.nc")
    field("tasmax", "degC", days(9), 30, lat=[37, 60], lon=[-6, 11]).to_netcdf("grid.nc")
    return tmp_path


def attribution(station, **more):
    data = {"station": station, "index": {"use": "table", "path": "one.csv"}}
    return {
        "name": "two",
        "data": data | {"fields": {"use": "gridded", "path": "grid.nc"}},
        "sites": SITES,
        "years": {"reference": "1961-1990", "train": "1961-2000", "test": "2001-2010"},
        "target": {"data": "station"},
        "circulation": {"data": "fields", "variables": ["g500"]},
    } | more


@pytest.mark.parametrize("command", ["check", "run"])
def test_an_extremes_study_is_refused(folder, command):
    (folder / "study.yaml").write_text(
        f"name: two\nkind: extremes\ndata: {{station: {{use: table, path: one.csv}}}}\n"
        f"sites: {SITES}\ntarget: {{data: station}}\nwarming: {{data: station}}\nevent: 2000\n"
    )
    refusal = CliRunner().invoke(app, [command, "study.yaml"]).exception
    assert "one.csv holds one series of tasmax, but would stand for the sites" in str(refusal)


@pytest.mark.parametrize(("use", "path"), [("table", "one.csv"), ("gridded", "point.nc")])
def test_so_is_an_attribution_study(folder, use, path):
    studies = load_studies(attribution({"use": use, "path": path})).values()
    with pytest.raises(StudyError, match="sites sevilla, oslo"):
        pending_downloads(requests_of(studies))


@pytest.mark.parametrize(
    "station",
    [
        {"use": "table", "path": "two.csv", "site_column": "site"},
        {"use": "gridded", "path": "grid.nc"},
    ],
)
def test_sites_with_data_of_their_own_may_share_an_index(folder, station):
    studies = load_studies(attribution(station, drivers={"nao": {"data": "index"}})).values()
    assert pending_downloads(requests_of(studies)) == []


def test_so_is_a_forecast_study(folder):
    pd.DataFrame({"date": days(366 * 10), "tas (degC)": 9.0}).to_csv("tas.csv", index=False)
    (folder / "study.yaml").write_text(
        "name: two\nkind: forecast\ndata: {station: {use: table, path: tas.csv}}\n"
        "years: {train: 2000-2005, validation: 2006-2007, test: 2008-2009}\n"
        "response: {data: station, regions: [sevilla, oslo]}\n"
    )
    refusal = CliRunner().invoke(app, ["check", "study.yaml"]).exception
    assert "would stand for the regions sevilla, oslo" in str(refusal)
