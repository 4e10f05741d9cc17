import logging
import sys
import traceback

import numpy as np
import pandas as pd
import pytest

from providers.asking import DATE_LINE, ask, ask_at, contents, fetch, written
from providers.servers.cds import KEY
from providers.servers.loopback import Reply, as_json
from providers.servers.weather import expected
from swelter.errors import DownloadError, PluginError
from swelter_plugins.sources.era5 import Era5
from swelter_plugins.sources.era5_land import Era5Land


def months(cds):
    return sorted((job.form["year"], *job.form["month"]) for job in cds.submitted)


def test_each_variable_gets_its_own_level_statistic_and_units(cds):
    data = Era5().read(ask("g500 g200 psl tasmax tasmin pr"))
    assert data.indexes["time"].equals(pd.date_range("2000-06-01", "2000-06-30"))
    for name, truth in {
        "g500": expected(data, "z500"),
        "g200": expected(data, "z200"),
        "psl": expected(data, "msl"),
        "tasmax": expected(data, "t2m", "max") - 273.15,
        "tasmin": expected(data, "t2m", "min") - 273.15,
        "pr": expected(data, "rain", "sum", range(1, 25)) * 1000,
    }.items():
        np.testing.assert_allclose(data[name], truth, rtol=1e-5, err_msg=name)


def test_only_the_area_and_months_needed_are_asked_for(cds):
    data = Era5().read(ask("psl", "1999-05-14", "2000-06-17", months=(5, 6)))
    assert months(cds) == [("1999", "05", "06"), ("2000", "05", "06")]
    assert cds.submitted[0].form["area"] == [41.25, -1.25, 39.75, 0.75]
    assert set(data["time"].dt.month.to_numpy()) == {5, 6}


def test_an_area_across_the_date_line_is_continuous(cds):
    data = Era5().read(ask("psl", area=DATE_LINE))
    np.testing.assert_array_equal(data["lon"], np.arange(177.75, 182.3, 0.25))
    np.testing.assert_allclose(data["psl"], expected(data, "msl"), rtol=1e-6)


def test_era5_land_rain_is_the_next_midnights_total_even_over_new_year(cds):
    cds.zipped = True
    data = Era5Land().read(ask_at(48, 16, "pr swvl2", "2000-11-01", "2000-12-31"))
    assert data.indexes["time"].equals(pd.date_range("2000-11-01", "2000-12-31"))
    rain = expected(data, "rain", "sum", range(1, 25)) * 1000
    np.testing.assert_allclose(data["pr"], rain, rtol=1e-5)
    np.testing.assert_allclose(data["swvl2"], expected(data, "swvl2"), rtol=1e-5)


def test_nearby_sites_share_a_job_and_distant_ones_do_not(cds):
    sites = [ask_at(lat, lon, "tasmax") for lat, lon in ((50, -1), (51, 1), (-34, 151))]
    fetch(Era5Land(), *sites)
    for site in sites:
        data = Era5Land().read(site)
        assert data["tasmax"][0].size < 64
        np.testing.assert_allclose(data["tasmax"], expected(data, "t2m", "max") - 273.15, atol=1e-4)
    assert len(cds.submitted) == 2


def test_an_oversized_request_is_halved_until_it_fits(cds):
    cds.cost_limit = 62
    data = Era5().read(ask("psl", "2000-05-01", "2000-09-30"))
    assert months(cds) == [("2000", "05", "06"), ("2000", "07"), ("2000", "08", "09")]
    assert data.sizes["time"] == 153


def test_a_month_that_is_too_large_is_reported(cds):
    cds.cost_limit = 10
    with pytest.raises(DownloadError, match="cost limits exceeded"):
        Era5().files(ask("psl"))


def interrupt_once_queued(source, request, calendar, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(calendar, "sleep", interrupt)
        with pytest.raises(KeyboardInterrupt):
            source.files(request)


def test_queued_jobs_are_picked_up_after_an_interruption_even_split_ones(
    cds, calendar, monkeypatch
):
    cds.cost_limit, cds.seconds_a_job = 62, 30
    request = ask("psl", "2000-05-01", "2000-09-30")
    interrupt_once_queued(Era5(), request, calendar, monkeypatch)
    assert len(cds.submitted) == 3
    cds.cost_limit = 400
    assert Era5().read(request).sizes["time"] == 153
    assert len(cds.submitted) == 3


def test_an_expired_job_is_submitted_again(cds, calendar, monkeypatch):
    interrupt_once_queued(Era5(), ask("psl"), calendar, monkeypatch)
    cds.jobs.clear()
    assert Era5().files(ask("psl"))
    assert len(cds.submitted) == 2


def junes(variables, years):
    return ask(variables, f"{2001 - years}-06-01", "2000-06-30", months=(6,))


def rejections(cds):
    return sum(job.rejected for job in cds.submitted)


def test_each_dataset_has_its_own_room_in_the_queue(cds, calendar):
    cds.seconds_a_job, start = 600, calendar.now
    fetch(Era5(), junes("g500 psl", 3))
    assert rejections(cds) == 0
    assert calendar.now - start < 2 * 600


def test_a_tighter_queue_is_not_hammered(cds):
    cds.queue_limit, cds.seconds_a_job = 2, 600
    assert Era5().read(junes("psl", 5)).sizes["time"] == 150
    assert len(cds.submitted) - rejections(cds) == 5
    assert 0 < rejections(cds) <= 4


def test_hours_of_rejections_are_waited_out_and_the_room_is_taken_up_again(cds, calendar):
    cds.rejecting_until, cds.seconds_a_job = calendar.now + 8 * 3600, 3600
    fetch(Era5(), junes("psl", 3))
    assert rejections(cds) < 8 * 10
    assert calendar.now - cds.rejecting_until < 2 * 3600  # one at a time would take three hours


def test_a_store_that_takes_no_job_for_days_is_reported(cds, monkeypatch):
    monkeypatch.setattr("swelter_plugins.sources.downloads.cds_queue.REJECTED_SECONDS", 3600)
    cds.queue_limit = 0
    with pytest.raises(DownloadError, match="temporarily limited"):
        fetch(Era5(), ask("psl"))


def test_an_outage_while_jobs_are_queued_loses_none(cds):
    cds.seconds_a_job = 60
    cds.go_down(5 * 3600, after=8)
    assert Era5().read(junes("psl", 2)).sizes["time"] == 60
    assert cds.dropped
    assert len(cds.submitted) == 2


def test_retry_after_is_honoured_and_a_broken_result_is_completed(cds, calendar):
    cds.fail(as_json({"title": "rate limit exceeded"}, 429, **{"Retry-After": "37"}), "/execution")
    cds.fail(Reply(status=503), "/jobs/")
    cds.fail(100, "/results/job")
    data = Era5().read(ask("psl"))
    np.testing.assert_allclose(data["psl"], expected(data, "msl"), rtol=1e-6)
    assert 37 in calendar.sleeps
    assert len(cds.submitted) == 1


def test_a_failed_job_is_reported_and_not_remembered(cds):
    cds.failure = "MARS returned no data"
    with pytest.raises(DownloadError, match="MARS returned no data"):
        Era5().files(ask("psl"))
    cds.failure = None
    assert Era5().files(ask("psl"))


def test_a_job_that_fails_once_does_not_end_the_fetch(cds, calendar, monkeypatch):
    interrupt_once_queued(Era5(), ask("psl"), calendar, monkeypatch)
    cds.submitted[0].failure = "The worker was lost"
    assert Era5().files(ask("psl"))


def test_a_reply_that_lacks_days_is_not_kept(cds):
    cds.left_out = [pd.Timestamp("2000-06-11")]
    with pytest.raises(DownloadError, match="2000-06-11"):
        Era5().files(ask("psl"))
    cds.left_out = []
    assert Era5().read(ask("psl")).sizes["time"] == 30


def test_only_new_and_preliminary_days_are_fetched_later(cds, calendar):
    request = ask("tas", "2024-09-01", None)
    calendar.set("2025-03-05")
    cds.final, cds.latest = pd.Timestamp("2024-12-31"), pd.Timestamp("2025-02-20")
    assert Era5().read(request).indexes["time"][-1] == cds.latest
    before = contents(Era5(), request)

    calendar.set("2025-04-08")
    cds.final, cds.latest = pd.Timestamp("2025-01-31"), pd.Timestamp("2025-03-31")
    cds.submitted = []
    fetch(Era5(), request, refresh=True)
    assert months(cds) == [
        *(("2024", month) for month in ("11", "12")),
        *(("2025", month) for month in ("01", "02", "03")),
    ]
    data = Era5().read(request)
    bias = (data["tas"] - expected(data, "t2m") + 273.15).mean(["lat", "lon"])
    np.testing.assert_allclose(bias, data["time"] > cds.final, atol=1e-3)
    unchanged = before.items() & contents(Era5(), request).items()
    assert sorted(path.name[:7] for path, _ in unchanged) == ["2024-09", "2024-11", "2024-12"]


def test_an_unaccepted_licence_gets_its_page(cds):
    cds.licensed = False
    with pytest.raises(
        DownloadError, match=r"licence.*datasets/derived-era5-land-daily-statistics"
    ):
        Era5Land().files(ask("tasmax"))


def test_missing_credentials_get_the_remedy_but_not_before_the_size(cds, monkeypatch):
    monkeypatch.delenv("ECMWF_DATASTORES_KEY")
    (download,) = Era5().downloads([ask("psl")])
    assert download.size == 30 * 7 * 9 * 4
    with pytest.raises(DownloadError, match=r"account.*ECMWF_DATASTORES_KEY.*\.cdsapirc"):
        download.run()
    assert not cds.calls


@pytest.mark.parametrize("file", [".cdsapirc", ".ecmwfdatastoresrc"])
def test_a_key_file_saved_by_notepad_works(cds, monkeypatch, tmp_path, file):
    monkeypatch.delenv("ECMWF_DATASTORES_KEY")
    monkeypatch.delenv("ECMWF_DATASTORES_URL")
    (tmp_path / file).write_text(f'url: {cds.url}/api/\r\nkey: "{KEY}" \r\n', "utf-8-sig")
    assert Era5().files(ask("psl"))


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("wrong-key-81", "does not accept"),
        ("123:old-key", "closed in 2024"),
        ("two\nlines", "spaces"),
    ],
)
def test_a_bad_key_is_explained_and_never_shown(cds, monkeypatch, caplog, key, cause):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("ECMWF_DATASTORES_KEY", key)
    with pytest.raises(DownloadError, match=f"ECMWF_DATASTORES_KEY.*{cause}") as failure:
        Era5().files(ask("psl"))
    assert key not in "".join(traceback.format_exception(failure.value)) + caplog.text


def test_the_key_goes_only_to_the_api(cds, caplog, calendar, monkeypatch, home):
    caplog.set_level(logging.DEBUG)
    interrupt_once_queued(Era5(), ask("psl"), calendar, monkeypatch)
    assert KEY.encode() not in written(home)
    Era5().files(ask("psl"))
    assert KEY not in caplog.text + Era5().model_dump_json() + str(cds.calls[-1].headers)
    assert cds.calls[-1].path == "/results/job-0"
    assert KEY.encode() not in written(home)


def test_a_missing_client_names_the_extra(cds, monkeypatch):
    monkeypatch.setitem(sys.modules, "ecmwf.datastores", None)
    with pytest.raises(PluginError, match=r"swelter\[download\]"):
        Era5().files(ask("psl"))
