"""CO2 and station records, which come as whole files."""

import io
import random
import re
import zipfile

import numpy as np
import pytest
from pydantic import ValidationError

from providers.asking import ask, contents, fetch
from providers.servers.loopback import Files, Reply
from providers.servers.tables import co2, ecad, ghcn
from swelter.data.request import Request
from swelter.errors import DownloadError, StudyError
from swelter_flows.api.fetch import fetch_requests
from swelter_plugins.sources.ecad import Ecad
from swelter_plugins.sources.ghcn import Ghcn
from swelter_plugins.sources.gistemp import Gistemp
from swelter_plugins.sources.mauna_loa import MaunaLoa

CO2 = Request(variables=("co2",))
REAL_STATIONS = ("TX_STAID002207.txt", "USW00094728.dly")


@pytest.fixture
def noaa(files):
    files.files["/co2_mm_mlo.csv"] = co2("2025-01")
    return MaunaLoa(url=files.url)


def test_co2_is_downloaded_once_and_asked_after_once_a_month(noaa, files, calendar):
    assert float(noaa.read(CO2)["co2"][0]) == 315
    before = contents(noaa, CO2)
    calendar.set("2025-03-31")
    assert (contents(noaa, CO2), len(files.calls)) == (before, 1)
    calendar.set("2025-04-15")
    assert (contents(noaa, CO2), len(files.calls)) == (before, 2)
    assert files.sent == len(co2("2025-01"))


def test_a_refresh_brings_a_new_month(noaa, files):
    months = noaa.read(CO2).sizes["time"]
    files.files["/co2_mm_mlo.csv"] = co2("2025-02")
    fetch(noaa, CO2, refresh=True)
    assert noaa.read(CO2).sizes["time"] == months + 1


def test_an_old_copy_serves_offline_with_a_warning(noaa, files, calendar, caplog):
    before = contents(noaa, CO2)
    calendar.set("2026-01-01")
    files.stop()
    assert contents(noaa, CO2) == contents(noaa, CO2) == before
    assert caplog.text.count("Going on without the latest days") == 1
    with pytest.raises(DownloadError, match="cannot be reached"):
        fetch(noaa, CO2, refresh=True)


def test_a_run_does_not_wait_long_for_a_mere_update(noaa, files, calendar):
    before = contents(noaa, CO2)
    calendar.set("2026-01-01")
    files.go_down(600)
    assert contents(noaa, CO2) == before
    assert sum(calendar.sleeps) <= 6


def test_each_site_gets_its_ghcn_station_and_past_years_are_never_asked_again(files, calendar):
    stations = {"here": "SPE00120215", "there": "usw00094728"}
    files.files["/SPE00120215.csv"] = ghcn("SPE00120215", [351, 362, 373])
    files.files["/USW00094728.csv"] = ghcn("USW00094728", [251, 262, 273])
    source = Ghcn(station=stations, url=files.url)
    for year in ("2025", "2030"):
        calendar.set(f"{year}-01-01")
        for site, first in {"here": 35.1, "there": 25.1}.items():
            assert source.read(ask("tasmax", site_name=site))["tasmax"][0] == pytest.approx(first)
    assert len(files.calls) == 2
    with pytest.raises(StudyError, match="no station for the site elsewhere"):
        source.files(ask("tasmax", site_name="elsewhere"))
    with pytest.raises(DownloadError, match=r"has no XXX00000000\.csv.*ghcnd-stations"):
        Ghcn(station="XXX00000000", url=files.url).files(ask("tasmax"))


@pytest.fixture
def archives(files):
    for element, values in {"TX": [351, 362, 373], "RR": [0, 15, 0]}.items():
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
            members.writestr(f"{element}_STAID002207.txt", ecad(element, 2207, values))
            members.writestr(f"{element}_STAID002208.txt", random.Random(0).randbytes(3_000_000))
        files.files[f"/ECA_blend_{element.lower()}.zip"] = archive.getvalue()
    return files


def test_an_ecad_station_is_taken_out_of_the_archives_without_the_rest(archives):
    source, request = Ecad(station=2207, url=archives.url), ask("tasmax pr", end=None)
    np.testing.assert_allclose(
        source.read(request).to_dataarray(), [[35.1, 36.2, 37.3], [0, 1.5, 0]], 1e-6
    )
    assert archives.sent < 1_000_000
    archives.sent = 0
    fetch(source, request, refresh=True)
    assert archives.sent == 2


def test_what_ecad_cannot_give_is_explained(archives):
    with pytest.raises(DownloadError, match=r"has no TX_STAID000001\.txt.*public"):
        Ecad(station=1, url=archives.url).files(ask("tasmax"))
    with pytest.raises(DownloadError, match="asked for swvl1"):
        Ecad(station=2207, url=archives.url).files(ask("swvl1"))
    archives.fail(Reply(b"the whole archive"))
    with pytest.raises(DownloadError, match="not served in parts"):
        Ecad(station=2207, url=archives.url).files(ask("tasmax"))


@pytest.mark.parametrize("plugin", [Ecad, Ghcn])
@pytest.mark.parametrize(
    "options", [{}, {"station": "../../x/y/z"}, {"station": "1", "path": "a.txt"}]
)
def test_a_station_source_needs_a_path_or_a_proper_id(plugin, options):
    with pytest.raises(ValidationError):
        plugin(**options)


def test_one_station_does_not_stand_for_two_sites():
    requests = [Request(variables=("tasmax",), site_name=name) for name in ("north", "south")]
    with pytest.raises(StudyError, match=r"one station, but serves the sites north, south"):
        Ghcn(station="USW00094728").downloads(requests)


def test_real_station_files_give_their_first_values(real_data):
    ecad_file, ghcn_file = (real_data / "layouts" / name for name in REAL_STATIONS)
    valid = re.search(r"(?m),(\d{8}), *(-?\d+), *0\s*$", ecad_file.read_text("latin-1"))
    first = re.search(r"(?m)^\w{11}(\d{6})TMAX([ \d-]{5})", ghcn_file.read_text())
    for source, day, tenths in (
        (Ecad(path=ecad_file), valid[1], valid[2]),
        (Ghcn(path=ghcn_file), f"{first[1]}01", first[2]),
    ):
        tasmax = source.read(Request(variables=("tasmax",)))["tasmax"]
        assert float(tasmax.sel(time=day)) == pytest.approx(int(tenths) / 10)


def test_a_provider_that_is_down_does_not_pass_for_an_offline_machine(noaa, calendar):
    with Files() as gone:
        pass
    first = (Gistemp(url=gone.url), Request(variables=("gmst",)))  # the smaller goes first
    with pytest.raises(DownloadError, match="Check the network"):
        fetch_requests([first])
    assert sum(calendar.sleeps) <= 6
    with pytest.raises(DownloadError, match="Other providers answer"):
        fetch_requests([first, (noaa, CO2)])
    assert noaa.downloads([CO2]) == []
    assert sum(calendar.sleeps) > 600
