import logging
import traceback

import numpy as np
import pandas as pd
import pytest

from providers.asking import DATE_LINE, ask, fetch, written
from providers.servers.earthdata import HOURS, PASSWORD, TOKEN, USER, Earthdata, certificate
from providers.servers.loopback import Reply
from providers.servers.weather import expected
from swelter.errors import DownloadError
from swelter_plugins.sources.merra2 import Merra2

earthaccess = pytest.importorskip("earthaccess")

# Only four days are out, which keeps the number of files small.
RECENT = ("2025-02-01", None)


@pytest.fixture
def nasa(tmp_path, monkeypatch):
    with Earthdata(certificate(tmp_path / "loopback.pem")) as server:
        server.latest = pd.Timestamp("2025-02-04")

        class HostWithPort(str):
            """earthaccess both compares this with a bare host name and builds addresses from it."""

            def __format__(self, spec):
                return f"localhost:{server.http.server_port}"

        login = HostWithPort("localhost")
        system = earthaccess.system.System(f"{server.url}/search/", "", "", login)
        monkeypatch.setattr(earthaccess, "PROD", system)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "loopback.pem"))
        monkeypatch.setenv("EARTHDATA_TOKEN", TOKEN)
        yield server


def subsets(nasa):
    return [call for call in nasa.calls if "dap4.ce" in call.query]


def test_days_are_made_from_subsets_of_the_right_collections(nasa):
    data = Merra2().read(ask("tas tasmax psl g500 g200", *RECENT, area=DATE_LINE))
    hourly, six_hourly = HOURS.values()
    assert data.indexes["time"].equals(pd.date_range("2025-02-01", "2025-02-04"))
    np.testing.assert_array_equal(data["lon"], np.arange(176.875, 183.2, 0.625))
    for name, truth in {
        "tas": expected(data, "t2m", "mean", hourly) - 273.15,
        "tasmax": expected(data, "t2m", "max", hourly) - 273.15,
        "psl": expected(data, "msl", "mean", hourly),
        "g500": expected(data, "z500", "mean", hourly),
        "g200": expected(data, "z200", "mean", six_hourly),
    }.items():
        np.testing.assert_allclose(data[name], truth, rtol=1e-5, err_msg=name)
    assert len(subsets(nasa)) == 4 * 2 * 2  # days, collections, sides
    assert nasa.sent < 2e6  # one whole file is 400 MB


def test_a_reprocessed_day_replaces_the_first_edition(nasa, calendar):
    calendar.set("2020-09-18")
    Merra2().files(ask("psl", "2020-09-01", None))
    assert [("MERRA2_401" in call.path) for call in subsets(nasa)] == [True] * 3


def test_a_month_that_is_not_out_is_fetched_when_it_is(nasa, calendar):
    nasa.latest = pd.Timestamp("2025-01-31")
    with pytest.raises(DownloadError, match="not yet published"):
        Merra2().files(ask("psl", *RECENT))
    nasa.latest = pd.Timestamp("2025-02-02")
    fetch(Merra2(), ask("psl", *RECENT), refresh=True)
    assert Merra2().read(ask("psl", *RECENT)).sizes["time"] == 2


def test_days_already_here_are_not_fetched_after_a_failure(nasa, monkeypatch):
    monkeypatch.setattr("swelter.data.downloads.retries.AFTER_FIRST_ANSWER", 10)
    nasa.fail(Reply(b"Hyrax is restarting", 500), "20250204", times=1000)
    with pytest.raises(DownloadError, match=r"500.*Hyrax is restarting"):
        Merra2().files(ask("psl", *RECENT))
    nasa.calls.clear()
    nasa.faults.clear()
    assert Merra2().read(ask("psl", *RECENT)).sizes["time"] == 4
    assert len(subsets(nasa)) == 1


def test_a_password_works_and_is_written_nowhere(nasa, monkeypatch, caplog, home):
    caplog.set_level(logging.DEBUG)
    monkeypatch.delenv("EARTHDATA_TOKEN")
    monkeypatch.setenv("EARTHDATA_USERNAME", USER)
    monkeypatch.setenv("EARTHDATA_PASSWORD", PASSWORD)
    assert Merra2().files(ask("psl", *RECENT))
    for secret in (PASSWORD, TOKEN):
        assert secret.encode() not in caplog.text.encode() + written(home)


def test_a_login_in_netrc_works(nasa, monkeypatch, tmp_path):
    monkeypatch.delenv("EARTHDATA_TOKEN")
    (tmp_path / ".netrc").write_text(
        f"machine localhost login {USER} password {PASSWORD}\ndefault login guest password guest\n"
    )
    (tmp_path / ".netrc").chmod(0o600)
    assert Merra2().files(ask("psl", *RECENT))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "none was found. Set EARTHDATA_TOKEN"),
        ({"EARTHDATA_TOKEN": "stale-secret"}, "expires"),
        ({"EARTHDATA_USERNAME": USER, "EARTHDATA_PASSWORD": "wrong-secret"}, "does not accept"),
    ],
)
def test_a_bad_login_gets_the_remedy_and_no_prompt(nasa, monkeypatch, caplog, variables, message):
    caplog.set_level(logging.DEBUG)
    monkeypatch.delenv("EARTHDATA_TOKEN")
    monkeypatch.setattr("builtins.input", pytest.fail)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(DownloadError, match=message) as failure:
        Merra2().files(ask("psl", *RECENT))
    assert "-secret" not in "".join(traceback.format_exception(failure.value)) + caplog.text


def test_an_unapproved_archive_gets_the_remedy(nasa):
    nasa.approved = False
    with pytest.raises(DownloadError, match="Approve the application 'NASA GESDISC DATA ARCHIVE'"):
        Merra2().files(ask("psl", *RECENT))
