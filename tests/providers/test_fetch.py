"""`swelter fetch` on the example studies."""

import logging
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from providers.servers.loopback import Reply
from providers.servers.open_data import TOO_MANY_AT_ONCE
from providers.servers.tables import co2
from swelter.data.reading import read_source
from swelter.errors import DataError, DownloadError
from swelter.study.load import load_studies
from swelter_flows.api.fetch import fetch, fetch_studies
from swelter_flows.cli.studies import fetch as command
from swelter_plugins.sources.core import Core
from swelter_plugins.sources.mauna_loa import MaunaLoa
from swelter_plugins.sources.merra2 import Merra2
from swelter_plugins.sources.ncep import Ncep
from swelter_plugins.sources.open_meteo import OpenMeteo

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
    assert "Expect 9 days to 3 weeks" in lines[0]  # 75 turns of 3 jobs, at 3 to 6 hours
    assert lines[-1].startswith("In all, about")
    assert lines[-1].endswith("expect about 5 weeks.")  # users' logs suggest three to six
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
    assert "Fetched Open-Meteo: swvl1, swvl2, swvl3, tasmax" in run(*arguments)
    calls = len(psl.calls), len(open_meteo.calls)
    assert run(*arguments) == "Fetched NOAA GML: co2_mm_mlo.csv.\n"
    assert (len(psl.calls), len(open_meteo.calls)) == calls == (6, 7)


def test_a_path_that_matches_nothing_is_refused_before_any_download(mirrors, psl):
    with pytest.raises(DataError, match=r"absent\.csv: no such file"):
        fetch(EXAMPLES / "your-city.yaml", [*mirrors, "data.noaa.path=absent.csv"])
    assert not psl.calls


def test_one_command_gets_a_coastal_city_through_throttles_and_outages(
    mirrors, psl, open_meteo, files
):
    open_meteo.is_sea = lambda lat, lon: lat < 41.35
    open_meteo.fail(TOO_MANY_AT_ONCE, times=3, after=1)
    psl.per_minute = 2
    psl.fail(Reply(status=403), after=1)
    for server, after in ((files, 0), (open_meteo, 5), (psl, 3)):
        server.go_down(600, after)
    overrides = [*mirrors, "sites.city={lat: 41.32, lon: 2.17}", "circulation.variables=[g500]"]
    assert len(fetch(EXAMPLES / "your-city.yaml", overrides)) == 3
    assert all([files.dropped, open_meteo.dropped, psl.dropped, psl.refused])
    (study,) = load_studies(EXAMPLES / "your-city.yaml", overrides).values()
    assert fetch_studies([study]) == []
    for source, request in study.source_requests():
        assert source.read(request).to_dataarray().notnull().all()


def test_a_site_in_the_open_sea_is_refused_before_the_long_download(mirrors, psl, open_meteo):
    open_meteo.is_sea = lambda lat, lon: True
    with pytest.raises(DownloadError, match="no land"):
        fetch(EXAMPLES / "your-city.yaml", mirrors)
    assert not psl.calls


def test_a_missing_account_is_refused_before_any_download(mirrors, open_meteo, files):
    pytest.importorskip("ecmwf.datastores")
    with pytest.raises(DownloadError, match="needs a free account"):
        fetch(EXAMPLES / "your-city.yaml", [*mirrors, "data.ncep={use: era5}"])
    assert not open_meteo.calls + files.calls


@pytest.mark.parametrize(
    ("source", "days"),
    [
        (Core(), 2),
        (OpenMeteo(), 5),
        (Merra2(), 52),
        (Ncep(), 0),
        (Merra2(path="mine.nc"), 0),
        (MaunaLoa(), 10),
        (MaunaLoa(path="mine.csv"), 0),
    ],
)
def test_only_a_living_provider_is_late(source, days):
    assert source.latency() == days
