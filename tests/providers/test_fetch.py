"""`swelter fetch` on the example studies."""

import logging
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from providers.servers.tables import co2
from swelter.data.reading import read_source
from swelter.errors import DataError
from swelter.study.load import load_studies
from swelter_flows.api.fetch import fetch, fetch_studies
from swelter_flows.cli.fetch import fetch as command

EXAMPLES = Path(__file__).parents[2] / "examples"
FEW_YEARS = ["years={reference: 1999-2000, train: 1999-2000, test: 2001}"]


def run(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def mirrors(psl, open_meteo, files):
    files.files["/co2_mm_mlo.csv"] = co2("2025-01")
    servers = {"ncep": psl, "open-meteo": open_meteo, "noaa": files}
    return [*FEW_YEARS, *(f"data.{name}.url={server.url}" for name, server in servers.items())]


def test_a_dry_run_sizes_the_papers_study_with_no_account_network_or_trace(home):
    lines = run(EXAMPLES / "paper.yaml", "--dry-run").splitlines()
    assert [line.partition(":")[0] for line in lines[:-1]] == [
        *("ERA5", "ERA5-Land", "NOAA GML", "E-OBS 29.0e")
    ]
    # 75 years of May to September, for 3 fields on 235 x 503 cells of 4 bytes.
    assert f"about {75 * 153 * 3 * 235 * 503 * 4 / 1e9:.1f} GB" in lines[0]
    assert "queue: 225." in lines[0]
    assert "queue: 300." in lines[1]  # 4 variables, whatever the number of sites and variants
    assert lines[-1].startswith("In all, about")
    assert not home.exists()


@pytest.mark.parametrize(
    ("lat", "lon", "hottest"), [(48.21, 16.37, 7), (-36.85, 174.76, 1), (78.22, -170.0, 7)]
)
def test_your_city_needs_only_its_position(
    mirrors, psl, open_meteo, files, caplog, lat, lon, hottest
):
    caplog.set_level(logging.INFO)
    overrides = [*mirrors, f"sites.city={{lat: {lat}, lon: {lon}}}", "circulation.variables=[g500]"]
    assert len(fetch(EXAMPLES / "your-city.yaml", overrides)) == 3
    assert "In all, about" in caplog.text
    for server in (psl, open_meteo, files):
        server.stop()
    (study,) = load_studies(EXAMPLES / "your-city.yaml", overrides).values()
    assert fetch_studies([study]) == []
    for need in study.needs():
        data = read_source(study.data[need.data], need.request, need.data)
        assert data.to_dataarray().notnull().all()
        if need.request.start:
            assert data.indexes["time"][0].date() == need.request.start
            assert data.indexes["time"][-1].date() == need.request.end
            assert data.sel(time=f"2001-{hottest:02}").sizes["time"] == 31
        if "lat" in data.dims:
            assert data["lat"][0] <= lat <= data["lat"][-1]
            assert (lon - data["lon"][0]) % 360 < data["lon"][-1] - data["lon"][0]


def test_a_second_fetch_asks_only_after_what_can_change(mirrors, psl, open_meteo):
    overrides = [*mirrors, "circulation.variables=[psl]"]
    arguments = [EXAMPLES / "your-city.yaml", *(f"--set={each}" for each in overrides)]
    assert "Fetched Open-Meteo: tasmax, swvl1, swvl2, swvl3" in run(*arguments)
    calls = len(psl.calls), len(open_meteo.calls)
    assert run(*arguments) == "Fetched NOAA GML: co2_mm_mlo.csv.\n"
    assert (len(psl.calls), len(open_meteo.calls)) == calls == (6, 3)


def test_a_path_that_matches_nothing_is_refused_before_any_download(mirrors, psl):
    with pytest.raises(DataError, match=r"absent\.csv: no such file"):
        fetch(EXAMPLES / "your-city.yaml", [*mirrors, "data.noaa.path=absent.csv"])
    assert not psl.calls
