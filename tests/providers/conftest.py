"""Every test here runs in a home of its own, on a clock of its own, cut off from the network."""

import os
import socket
from datetime import UTC, datetime

import pytest

from providers.servers.cds import KEY, Cds
from providers.servers.loopback import Files
from providers.servers.open_data import OpenMeteo, Psl
from swelter.data.downloads import clock

SETTINGS = ("CDSAPI_", "ECMWF_", "EARTHDATA_", "NETRC")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SWELTER_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Fail a test that so much as looks up another host, even if the error is swallowed."""
    strayed, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def check(host):
        if host != "127.0.0.1":
            strayed.append(host)
            raise AssertionError(f"a test reached for {host}")

    def guarded_look_up(host, *args, **kwargs):
        host = "127.0.0.1" if host == "localhost" else host
        check(host)
        return look_up(host, *args, **kwargs)

    def guarded_connect(self, address):
        check(address[0])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_look_up)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    yield
    assert not strayed


class Calendar:
    """A clock that moves only when it is set or slept on."""

    def __init__(self):
        self.sleeps = []
        self.set("2025-03-10")

    def set(self, day):
        self.now = datetime.fromisoformat(day).replace(hour=6, tzinfo=UTC).timestamp()

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds


@pytest.fixture(autouse=True)
def calendar(monkeypatch):
    calendar = Calendar()
    monkeypatch.setattr(clock, "now", lambda: calendar.now)
    monkeypatch.setattr(clock, "sleep", lambda seconds: calendar.sleep(seconds))
    return calendar


@pytest.fixture
def cds(monkeypatch):
    pytest.importorskip("ecmwf.datastores")
    with Cds() as server:
        monkeypatch.setenv("ECMWF_DATASTORES_URL", f"{server.url}/api")
        monkeypatch.setenv("ECMWF_DATASTORES_KEY", KEY)
        yield server


@pytest.fixture
def files():
    with Files() as server:
        yield server


@pytest.fixture
def psl():
    with Psl() as server:
        yield server


@pytest.fixture
def open_meteo():
    with OpenMeteo() as server:
        yield server
