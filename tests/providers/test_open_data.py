"""The sources that need no login."""

import logging
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from providers.asking import DATE_LINE, ask, ask_at, fetch
from providers.servers import weather
from providers.servers.loopback import Reply
from providers.servers.open_data import (
    FAILED_WHILE_SENDING,
    SIX_HOURLY,
    TOO_MANY_AT_ONCE,
    limit_exceeded,
    point,
    weatherbench_files,
)
from providers.servers.weather import expected
from swelter.climate.geometry import Area
from swelter.errors import DownloadError, PluginError
from swelter_plugins.sources.downloads import open_meteo as route
from swelter_plugins.sources.downloads.knmi import last_day_of
from swelter_plugins.sources.eobs import Eobs
from swelter_plugins.sources.era5 import Era5
from swelter_plugins.sources.ncep import Ncep
from swelter_plugins.sources.open_meteo import OpenMeteo


class TestNcep:
    @pytest.mark.parametrize(
        ("area", "west", "east"),
        [
            (Area(lat=(14, 71), lon=(-54, 70)), -57.5, 72.5),
            (Area(lat=(40, 45), lon=(-20, -2.5)), -22.5, 0),
            (Area(lat=(40, 45), lon=(-20, -5)), -22.5, -2.5),  # edges at the grid's last longitude
            (Area(lat=(40, 45), lon=(0, 20)), -2.5, 22.5),
            (DATE_LINE, 175, 185),
            (None, -180, 177.5),
        ],
    )
    def test_every_longitude_of_the_area_arrives_in_its_place(self, psl, area, west, east):
        data = Ncep(url=psl.url).read(ask("g200", area=area))
        np.testing.assert_array_equal(data["lon"], np.arange(west, east + 1, 2.5))
        np.testing.assert_allclose(
            data["g200"], expected(data, "z200", hours=SIX_HOURLY), rtol=1e-6
        )

    def test_surface_variables_come_in_the_vocabularys_units(self, psl):
        data = Ncep(url=psl.url).read(ask("tas tasmax pr"))
        for name, truth in {
            "tas": expected(data, "t2m", "mean", SIX_HOURLY) - 273.15,
            "tasmax": expected(data, "t2m", "max", SIX_HOURLY) - 273.15,
            "pr": expected(data, "rain", "mean", SIX_HOURLY) * 24_000,
        }.items():
            np.testing.assert_allclose(data[name], truth, rtol=1e-5, err_msg=name)

    def test_variables_of_two_grids_are_not_mixed(self, psl):
        with pytest.raises(DownloadError, match="different grids"):
            Ncep(url=psl.url).read(ask("psl tasmax"))

    def test_the_stated_size_is_near_what_is_sent(self, psl):
        (download,) = Ncep(url=psl.url).downloads(
            [ask("psl", area=Area(lat=(14, 71), lon=(-54, 70)))]
        )
        download.run()
        assert download.size == pytest.approx(psl.sent, rel=0.1)

    def test_an_overloaded_service_is_asked_again(self, psl):
        psl.fail(Reply(status=403))
        psl.fail(Reply(status=503))
        psl.fail(500)
        assert Ncep(url=psl.url).read(ask("psl")).sizes["time"] == 30

    def test_requests_are_paced_and_the_time_is_stated(self, psl, calendar):
        psl.per_minute, start = 5, calendar.now
        request = ask("psl", "1997-06-01", "2000-06-30", months=(6,))
        (download,) = Ncep(url=psl.url).downloads([request])
        download.run()
        assert min(np.diff(psl.times)) >= 1
        assert psl.refused  # by a throttle tighter than any reported, for five minutes
        assert calendar.now - start > psl.ban_seconds > download.seconds >= len(psl.times) / 2

    def test_years_past_the_end_of_the_record_are_pointed_to_its_successor(self):
        (download,) = Ncep().downloads([ask("psl", "2020-01-01", "2026-08-31")])
        assert "`core`" in download.remark

    def test_an_unreadable_reply_is_not_kept(self, psl):
        psl.fail(Reply(b"NetCDF: Access failure"))
        with pytest.raises(DownloadError, match="Try again"):
            Ncep(url=psl.url).files(ask("psl"))
        assert Ncep(url=psl.url).files(ask("psl"))

    def test_a_cached_study_runs_with_the_server_gone(self, psl):
        held = Ncep(url=psl.url).files(ask("psl"))
        psl.stop()
        assert Ncep(url=psl.url).files(ask("psl")) == held
        with pytest.raises(DownloadError, match=r"cannot be reached.*online"):
            Ncep(url=psl.url).files(ask("g500"))

    @pytest.mark.parametrize("option", [{"timezone": "Asia/Tokyo"}, {"day_starts": 0}])
    def test_an_option_that_a_download_would_ignore_is_refused(self, option):
        with pytest.raises(ValidationError, match="describes files of your own"):
            Ncep(**option)
        assert Ncep(path="mine.nc", **option)

    def test_a_login_in_the_address_is_refused(self):
        with pytest.raises(ValidationError, match="login"):
            Ncep(url="https://me:secret@127.0.0.1/data")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    pytest.importorskip("zarr")
    return weatherbench_files(tmp_path_factory.mktemp("store") / "era5.zarr")


class TestZarr:
    @pytest.fixture
    def era5(self, files, store):
        files.files = dict(store)
        return Era5(via="zarr", url=files.url)

    def test_levels_and_sites_share_the_chunks_of_the_days_needed(self, era5, files):
        period = ("1959-03-01", "1959-03-31")
        requests = [
            ask("g500 g200 psl", *period),
            ask("g500", *period, Area(lat=(50, 55), lon=(170, 190))),
        ]
        fetch(era5, *requests)
        chunks = [call.path for call in files.calls if call.path.startswith(("/geo", "/mean"))]
        assert sorted(chunks) == ["/geopotential/1.0.0.0", "/mean_sea_level_pressure/1.0.0"]
        for request in requests:
            data = era5.read(request)
            for name in request.variables:
                truth = expected(data, {"psl": "msl"}.get(name, f"z{name[1:]}"), hours=[0])
                np.testing.assert_allclose(data[name], truth, rtol=1e-6)

    def test_an_absent_chunk_is_an_error_and_not_a_gap(self, era5, files):
        del files.files["/geopotential/1.0.0.0"]
        with pytest.raises(DownloadError, match=r"geopotential/1.0.0.0 answered 404"):
            era5.files(ask("g500", "1959-03-01", "1959-03-31"))

    def test_a_broken_chunk_is_fetched_again(self, era5, files):
        files.fail(Reply(status=503), "/geopotential/")
        files.fail(1000, "/geopotential/")
        assert era5.read(ask("g500", "1959-03-01", "1959-03-31"))["g500"].notnull().all()

    def test_an_absent_store_or_array_is_named(self, era5, files):
        with pytest.raises(DownloadError, match="no `2m_temperature_max`"):
            era5.files(ask("tasmax", "1959-03-01", "1959-03-31"))
        files.files.clear()
        with pytest.raises(DownloadError, match="not a Zarr store"):
            era5.files(ask("psl", "1959-03-01", "1959-03-31"))

    def test_the_size_counts_whole_chunks_and_the_short_record_is_mentioned(self, era5):
        (download,) = era5.downloads([ask("g500 g200", "1950-01-01", "2024-12-31")])
        assert download.size == pytest.approx(35.3e9, rel=0.01)  # 23,386 days of 13 x 240 x 121
        assert "1959-01-01 to 2023-01-10" in download.remark

    def test_a_missing_library_names_the_extra(self, era5, monkeypatch):
        monkeypatch.setitem(sys.modules, "zarr.storage", None)
        with pytest.raises(PluginError, match=r"swelter\[download\]"):
            era5.files(ask("psl", "1959-03-01", "1959-03-31"))


class TestEobs:
    @pytest.fixture
    def eobs(self, files):
        lat, lon = np.arange(44.125, 53, 0.25), np.arange(4.125, 11, 0.25)
        for period, year in (("1995-2010", 2010), ("2011-2023", 2011)):
            days = pd.date_range(f"{year}-06-01", f"{year}-07-31")
            tx = weather.daily("t2m", days, lat, lon, hours=[12]) - 273.15
            tx = tx.where(tx["lon"] > 5).assign_attrs(
                units="Celsius", standard_name="air_temperature"
            )
            tx.encoding = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -9999}
            data = tx.rename(lat="latitude", lon="longitude").to_dataset(name="tx")
            name = f"/Grid_0.25deg_reg_ensemble/tx_ens_mean_0.25deg_reg_{period}_v29.0e.nc"
            files.files[name] = weather.netcdf(data)
        return Eobs(version="29.0e", grid=0.25, url=files.url)

    def test_each_period_is_downloaded_once_for_any_number_of_sites(self, eobs, files):
        for lat, lon in ((45.76, 4.84), (52.37, 9.73)):
            request = ask_at(lat, lon, "tasmax", "2010-06-01", "2011-07-31", months=(6, 7))
            assert (eobs.downloads([request])[0].size > 0) == (not files.calls)
            data = eobs.read(request)
            truth = np.where(data["lon"] > 5, expected(data, "t2m", hours=[12]) - 273.15, np.nan)
            np.testing.assert_allclose(data["tasmax"], truth, atol=0.0051)
            assert data.sizes["time"] == 122
        assert len(files.calls) == 2

    def test_a_withdrawn_version_or_a_site_outside_europe_gets_the_remedy(self, eobs, files):
        with pytest.raises(DownloadError, match=r"E-OBS covers.*open-meteo"):
            eobs.files(ask_at(40, -100, "tasmax"))
        files.files.clear()
        with pytest.raises(DownloadError, match="Set `version`"):
            eobs.files(ask_at(50, 7, "tasmax"))

    def test_versions_end_where_the_provider_says(self):
        ends = [last_day_of(version) for version in ("23.1e", "29.0e", "30.0e", "33.0e")]
        assert ends == [
            date(2020, 12, 31),
            date(2023, 12, 31),
            date(2024, 6, 30),
            date(2025, 12, 31),
        ]


def months_asked(server):
    """Return the queries for data, without those that only look for the cell."""
    return [call.query for call in server.calls if call.query["start_date"].endswith("-01")]


class TestOpenMeteo:
    @pytest.fixture
    def source(self, open_meteo):
        return OpenMeteo(url=open_meteo.url)

    def test_target_and_land_share_a_call_and_rain_comes_from_era5(self, source, open_meteo):
        target, land = ask_at(-33.87, 151.21, "tasmax"), ask_at(-33.87, 151.21, "tasmax tasmin pr")
        open_meteo.local_zone = "Australia/Sydney"
        fetch(source, target, land)
        data = source.read(land)
        assert sorted(query["models"] for query in months_asked(open_meteo)) == [
            *("era5", "era5_land")
        ]
        for name, column, cell in (
            ("tasmax", "temperature_2m_max", (-33.9, 151.2)),
            ("pr", "precipitation_sum", (-33.75, 151.25)),
        ):
            truth, _ = point(column, data.indexes["time"], *cell, hours_ahead=10)
            np.testing.assert_allclose(data[name], truth, rtol=1e-6)

    def test_the_allowance_is_kept_without_being_told(
        self, source, open_meteo, calendar, monkeypatch
    ):
        monkeypatch.setitem(route.CALLS_PER_SECONDS, 60, 6)
        open_meteo.per_minute = 6
        source.files(ask_at(48, 16, "tasmax", "1996-01-01", "2000-12-31"))
        assert (open_meteo.refused, calendar.sleeps) == (0, [60, 60])

    def test_the_papers_period_costs_what_the_provider_documents(self, source):
        request = ask_at(48, 16, "tasmax swvl1 swvl2 swvl3", "1950-01-01", "2024-12-31")
        cost = int(source.downloads([request])[0].remark.split()[2])
        assert cost == pytest.approx(780, abs=5)

    def test_a_refusal_is_waited_out_unless_it_is_for_the_day(self, source, open_meteo, calendar):
        request = ask_at(48, 16, "tasmax", "1999-06-01", "2000-06-30", months=(6,))
        open_meteo.fail(limit_exceeded("Minutely"))
        open_meteo.fail(limit_exceeded("Daily"), after=2)
        with pytest.raises(DownloadError, match="tomorrow"):
            source.files(request)
        assert calendar.sleeps == [60]
        assert source.read(request).sizes["time"] == 60
        assert len(open_meteo.spent) == 3  # the cell, and each June once

    @pytest.mark.parametrize("fault", [TOO_MANY_AT_ONCE, FAILED_WHILE_SENDING, 40])
    def test_a_passing_fault_is_no_reason_to_stop(self, source, open_meteo, fault):
        open_meteo.fail(fault, times=8)
        assert source.read(ask_at(48, 16, "tasmax"))["tasmax"].notnull().sum() == 30

    def test_a_web_page_is_not_waited_out(self, source, open_meteo):
        open_meteo.fail(Reply(b"<h1>Hotel login</h1>", headers={"Content-Type": "text/html"}))
        with pytest.raises(DownloadError, match="Hotel login"):
            source.files(ask_at(48, 16, "tasmax"))

    def test_a_null_day_is_named_and_asked_for_again(self, source, open_meteo, caplog):
        request = ask_at(48, 16, "tasmax", "2000-05-01", "2000-07-31")
        open_meteo.null_days = [pd.Timestamp("2000-06-11")]
        assert source.read(request)["tasmax"].notnull().sum() == 91
        assert "2000-06-11" in caplog.text
        assert source.downloads([request]) == []  # a run goes on without it
        open_meteo.null_days, open_meteo.calls = [], []
        fetch(source, request, refresh=True)
        assert source.read(request)["tasmax"].notnull().sum() == 92
        assert [(q["start_date"], q["end_date"]) for q in months_asked(open_meteo)] == [
            ("2000-06-01", "2000-06-30")
        ]
        assert source.downloads([request], refresh=True) == []

    def test_a_month_that_stays_null_does_not_stop_later_fetches(self, source, open_meteo):
        request = ask_at(48, 16, "tasmax", "2000-06-01", "2000-07-31")
        open_meteo.null_days = pd.date_range("2000-07-01", "2000-07-31")
        for _ in range(2):
            fetch(source, request, refresh=True)
        assert source.read(request)["tasmax"].notnull().sum() == 30
        with pytest.raises(DownloadError, match="sent no tasmax"):
            source.files(ask_at(50, 16, "tasmax", "2000-07-01", "2000-07-31"))

    def test_days_not_yet_out_are_left_for_later(self, source, open_meteo, calendar):
        request = ask_at(48, 16, "tasmax", "2025-03-01", "2025-12-31")
        for today, latest in (("2025-03-10", "2025-03-02"), ("2025-03-11", "2025-03-05")):
            calendar.set(today)
            open_meteo.latest = pd.Timestamp(latest)
            assert source.read(request).indexes["time"][-1] == open_meteo.latest

    @pytest.mark.parametrize(
        ("timezone", "lon", "local_zone", "hours_ahead"),
        [
            (None, 16, "Europe/Vienna", 0),
            (None, 151, "Australia/Sydney", 10),
            ("GMT", 140, "Asia/Tokyo", 0),
            ("auto", -6, "Europe/Dublin", 0),
            ("auto", -53, "America/St_Johns", -3),
            ("America/New_York", -74, "", -5),
            ("UTC+05:30", 77, "", 5),
        ],
    )
    def test_days_are_in_standard_time_whenever_they_are_fetched(
        self, open_meteo, calendar, timezone, lon, local_zone, hours_ahead
    ):
        source, open_meteo.local_zone = OpenMeteo(url=open_meteo.url, timezone=timezone), local_zone
        for today, last in (("2025-01-15", "2000-06-30"), ("2025-07-15", "2000-07-31")):
            calendar.set(today)
            data = source.read(ask_at(48, lon, "swvl1", "2000-06-01", last))
        truth, _ = point("soil_moisture_0_to_7cm_mean", data.indexes["time"], 48, lon, hours_ahead)
        np.testing.assert_allclose(data["swvl1"], truth, rtol=1e-6)

    def test_two_time_zones_do_not_share_their_days(self, source, open_meteo):
        for each in (source, OpenMeteo(url=open_meteo.url, timezone="auto")):
            each.files(ask_at(48, 16, "tasmax"))
        assert len(months_asked(open_meteo)) == 2

    def test_a_coastal_city_gets_a_land_cell_and_keeps_it(self, source, open_meteo, caplog):
        caplog.set_level(logging.INFO)
        open_meteo.is_sea = lambda lat, lon: lat < 41.35
        source.files(ask_at(41.32, 2.17, "tasmax"))
        assert "lat 41.4, lon 2.2" in caplog.text
        open_meteo.is_sea = lambda lat, lon: False  # as when the provider revises its coastline
        data = source.read(ask_at(41.32, 2.17, "tasmax", "2000-06-01", "2000-07-31"))
        truth, _ = point("temperature_2m_max", data.indexes["time"], 41.4, 2.2)
        np.testing.assert_allclose(data["tasmax"], truth, rtol=1e-6)

    def test_the_open_sea_and_fields_are_refused(self, source, open_meteo):
        open_meteo.is_sea = lambda lat, lon: True
        with pytest.raises(DownloadError, match="inland"):
            source.files(ask_at(0, -30, "tasmax"))
        assert source.files(ask_at(0, -30, "pr"))
        with pytest.raises(DownloadError, match="single places"):
            source.files(ask("tas"))
