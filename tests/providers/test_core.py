"""NOAA's CORe, taken field by field out of its daily GRIB files."""

import sys

import numpy as np
import pandas as pd
import pytest

from providers.asking import DATE_LINE, ask, fetch
from providers.servers import weather
from providers.servers.loopback import Reply
from swelter.errors import DownloadError, PluginError
from swelter_plugins.sources.core import Core

bucket = pytest.importorskip("providers.servers.core", exc_type=ImportError)

# Only three days are out, which keeps the number of fields small.
RECENT = ("2025-03-01", None)


@pytest.fixture
def noaa():
    with bucket.Core() as server:
        server.latest = pd.Timestamp("2025-03-03")
        yield server


def expected(data, name, how="mean"):
    return weather.expected(data, name, how, bucket.THREE_HOURLY)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)])
def test_each_field_arrives_on_its_day_and_cell_in_the_vocabularys_units(noaa, rows):
    noaa.rows = rows
    data = Core(url=noaa.url).read(ask("g500 g50 t500 psl tas tasmax", *RECENT))
    assert data.indexes["time"].equals(pd.date_range("2025-03-01", "2025-03-03"))
    assert data["lon"][0] < -1 < 0.5 < data["lon"][-1]
    for name, (truth, tolerance) in {
        "g500": (expected(data, "z500"), 0.1),
        "g50": (expected(data, "z50"), 0.1),
        "t500": (expected(data, "t2m") * 0.9, 0.002),
        "psl": (expected(data, "msl"), 0.1),
        "tas": (expected(data, "t2m") - 273.15, 0.002),
        "tasmax": (expected(data, "t2m", "max") - 273.15, 0.002),
    }.items():
        np.testing.assert_allclose(data[name], truth, atol=tolerance, err_msg=name)


def test_distant_areas_share_each_field_and_fields_share_an_index(noaa):
    source, requests = (
        Core(url=noaa.url),
        [ask("g500 psl", *RECENT), ask("psl", *RECENT, DATE_LINE)],
    )
    fetch(source, *requests)
    data = source.read(requests[1])
    np.testing.assert_allclose(data["psl"], expected(data, "msl"), atol=0.1)
    assert data["lon"][0] < 178 < 182 < data["lon"][-1]
    assert sum("20250301" in call.path for call in noaa.calls) == 3


def test_coarsening_keeps_the_mean_of_each_block_by_area(noaa):
    fine, coarse = (
        Core(url=noaa.url, coarsen=n).read(ask("psl", *RECENT, area=None))["psl"] for n in (1, 4)
    )
    assert coarse.shape == (3, 64, 128)
    weights = np.cos(np.radians(fine["lat"])) + 0 * fine
    blocks = {"lat": 4, "lon": 4}
    means = (fine.astype(float) * weights).coarsen(blocks).sum() / weights.coarsen(blocks).sum()
    np.testing.assert_allclose(coarse, means.transpose(*coarse.dims), atol=0.5)
    for axis in blocks:
        np.testing.assert_allclose(coarse[axis], means[axis], atol=1e-3)


def test_days_that_the_archive_lacks_are_missing_until_it_has_them(noaa, caplog):
    source, request = Core(url=noaa.url, coarsen=4), ask("tas", "2001-02-01", "2001-02-28")
    days = pd.date_range("2001-02-01", "2001-02-28")
    noaa.absent, noaa.unindexed, noaa.incomplete = days[5:], days[1:2], days[3:4]
    held = source.read(request)["tas"].dropna("time")
    assert list(held["time"].dt.day) == [1, 3, 5]
    assert "no tas for 2001-02-02, 2001-02-04, 2001-02-06" in caplog.text
    noaa.unindexed = noaa.incomplete = []
    fetch(source, request, refresh=True)
    assert source.read(request)["tas"].dropna("time").sizes["time"] == 5


def test_a_field_that_the_archive_lacks_altogether_is_an_error(noaa):
    with pytest.raises(DownloadError, match="sent no g850"):
        Core(url=noaa.url).files(ask("g850", "2001-02-01", "2001-02-28"))


def test_new_days_come_a_day_later(noaa, calendar):
    source = Core(url=noaa.url, coarsen=4)
    noaa.latest = pd.Timestamp("2025-02-28")
    with pytest.raises(DownloadError, match="not yet published"):
        source.files(ask("psl", *RECENT))
    noaa.latest = pd.Timestamp("2025-03-02")
    calendar.set("2025-03-11")
    assert source.read(ask("psl", *RECENT)).indexes["time"][-1] == noaa.latest


def test_an_outage_and_a_broken_field_are_outlasted(noaa):
    noaa.go_down(600, after=3)
    noaa.fail(1000, ".grb")
    data = Core(url=noaa.url).read(ask("g200", *RECENT))
    np.testing.assert_allclose(data["g200"], expected(data, "z200"), atol=0.1)
    assert (data.sizes["time"], bool(noaa.dropped)) == (3, True)


def test_an_index_that_points_at_another_field_gives_no_values(noaa):
    noaa.index_is_stale = True
    with pytest.raises(DownloadError, match=r"g200 for 2025-03-01 is unusable.*level is 50, not"):
        Core(url=noaa.url).files(ask("g200", *RECENT))


def test_a_web_page_is_not_taken_for_a_day_without_data(noaa):
    noaa.fail(Reply(b"<html>Hotel login</html>"), times=100)
    with pytest.raises(DownloadError, match=r"not an index of fields \(Hotel login\)"):
        Core(url=noaa.url).files(ask("psl", *RECENT))


def test_a_file_of_your_own_is_read_alike(noaa, tmp_path):
    days = pd.date_range("2025-03-01", "2025-03-02")
    titles = [title for title in bucket.FILES["pgb"] if title.startswith(("HGT", "MSLET"))]
    for day in days:
        content = b"".join(noaa.field("pgb", title, day) for title in titles)
        (tmp_path / f"pgb.{day:%Y%m%d}.grb").write_bytes(content)
    data = Core(path=tmp_path / "pgb.*.grb").read(ask("g500 psl", *RECENT))
    assert data.indexes["time"].equals(days)
    np.testing.assert_allclose(data["g500"], expected(data, "z500"), atol=0.1)
    np.testing.assert_allclose(data["psl"], expected(data, "msl"), atol=0.1)


def test_a_missing_library_names_the_extra_before_any_request(noaa, monkeypatch):
    monkeypatch.setitem(sys.modules, "eccodes", None)
    with pytest.raises(PluginError, match=r"swelter\[download\]"):
        Core(url=noaa.url).files(ask("psl", *RECENT))
    assert not noaa.calls


def test_the_coarsest_grid_is_downloaded_once_for_every_place(noaa):
    source = Core(url=noaa.url, coarsen=4)
    fetch(source, ask("g500", *RECENT))
    calls, elsewhere = len(noaa.calls), ask("g500", *RECENT, DATE_LINE)
    data = source.read(elsewhere)
    assert len(noaa.calls) == calls
    assert 170 < data["lon"][0] < 178 < 182 < data["lon"][-1] < 190
    np.testing.assert_allclose(data["g500"], expected(data, "z500"), rtol=1e-3)


def test_years_without_sea_level_pressure_advise_to_drop_it(noaa):
    noaa.absent = pd.date_range("2001-02-01", "2001-02-28")
    with pytest.raises(DownloadError, match="Drop `psl`"):
        Core(url=noaa.url).files(ask("psl", "2001-02-01", "2001-02-28"))
