"""The provider-neutral machinery, through a route such as a third party would write."""

import os
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from providers.asking import ask, contents, fetch
from providers.servers import weather
from swelter.climate.geometry import Area
from swelter.data.downloads import areas, clock
from swelter.data.downloads.cache import Cache
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.route import Route
from swelter.errors import DownloadError

WIDE = Area(lat=(30, 50), lon=(-20, 20))


class Toy(Route):
    provider, variables, spacing = "Toy", ("psl",), 2.0
    first_day, delay_days, provisional_days = date(1990, 1, 1), 5, 60

    def __init__(self):
        self.folder = folder_for("toy")
        self.delivered, self.revision, self.works_for = [], 0, 1000

    def deliver(self, orders):
        for order in orders:
            self.works_for -= 1
            if self.works_for < 0:
                raise DownloadError("Toy cannot be reached.")
            self.delivered.append((str(order.first), str(order.last)))
            days = pd.date_range(order.first, order.last)
            values = weather.daily(
                "msl", days, np.arange(20, 61, 2), np.arange(0, 360, 2), hours=[0]
            )
            yield order, (values + self.revision).assign_attrs(units="Pa").to_dataset(name="psl")


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture
def cache(toy):
    return Cache(toy)


def test_what_is_held_is_not_fetched_again_however_late(cache, toy, calendar):
    before = contents(cache, ask("psl"))
    calendar.set("2030-01-01")
    assert cache.downloads([ask("psl")], refresh=True) == []
    assert contents(cache, ask("psl")) == before
    assert len(toy.delivered) == 1


def test_a_longer_season_fetches_only_its_new_months_and_disturbs_no_file(cache, toy):
    before = contents(cache, ask("psl"))
    data = cache.read(ask("psl", "2000-04-20", "2000-07-02"))
    assert toy.delivered[1:] == [("2000-04-01", "2000-05-31"), ("2000-07-01", "2000-07-31")]
    assert data.indexes["time"].equals(pd.date_range("2000-04-01", "2000-07-31"))
    assert contents(cache, ask("psl")) == before


def test_an_area_within_another_is_cut_from_it_and_reads_the_same(cache, toy):
    alone = cache.read(ask("psl")).load()
    shutil.rmtree(toy.folder)
    fetch(cache, ask("psl"), ask("psl", "2000-05-01", "2000-08-31", area=WIDE))
    assert cache.read(ask("psl")).equals(alone)
    assert len(toy.delivered) == 2


def test_a_large_record_is_read_lazily_and_alike(cache, monkeypatch):
    request = ask("psl", "1999-06-01", "2000-06-30", months=(6,))
    in_memory = cache.read(request)
    monkeypatch.setattr("swelter.data.downloads.cache.EAGER_BYTES", 0)
    lazy = cache.read(request)
    assert (in_memory["psl"].chunks, lazy["psl"].chunks[0]) == (None, (30, 30))
    assert lazy.equals(in_memory)


def test_a_season_across_new_year_is_split_by_year(cache, toy):
    fetch(cache, ask("psl", "1999-11-20", "2001-02-10", months=(11, 12, 1, 2)))
    assert [first for first, _ in toy.delivered] == [
        *("1999-11-01", "2000-01-01", "2000-11-01", "2001-01-01")
    ]


def test_a_failure_keeps_what_came_before_it(cache, toy):
    request = ask("psl", "1998-06-01", "2000-06-30", months=(6,))
    toy.works_for = 2
    with pytest.raises(DownloadError):
        cache.files(request)
    toy.works_for = 1
    assert len(cache.files(request)) == len(toy.delivered) == 3


def test_a_deleted_file_comes_back_with_the_same_bytes(cache):
    before = contents(cache, ask("psl"))
    next(iter(before)).unlink()
    assert contents(cache, ask("psl")) == before


@pytest.mark.parametrize("end", [None, "2031-12-31"])
def test_an_open_request_asks_once_a_day_and_only_for_what_can_have_changed(
    cache, toy, calendar, end
):
    request = ask("psl", "2024-12-01", end)
    assert cache.read(request).indexes["time"][-1] == pd.Timestamp("2025-03-05")
    toy.delivered = []
    cache.files(request)
    assert toy.delivered == []
    calendar.set("2025-03-11")
    cache.files(request)
    assert toy.delivered == [("2025-03-01", "2025-03-06")]
    calendar.set("2025-04-02")  # January has become final
    cache.files(request)
    assert toy.delivered[1:] == [("2025-01-01", "2025-01-31"), ("2025-03-01", "2025-03-28")]


def test_a_revision_leaves_the_old_file_to_a_run_in_progress_for_a_while(
    cache, toy, calendar, monkeypatch
):
    request = ask("psl", "2025-02-01", "2025-02-28")
    ((old, old_digest),) = contents(cache, request).items()
    monkeypatch.setattr("swelter.data.downloads.cache.EAGER_BYTES", 0)
    in_progress = cache.read(request)
    toy.revision = 7
    fetch(cache, request, refresh=True)
    assert old_digest not in contents(cache, request).values()
    np.testing.assert_allclose(cache.read(request)["psl"] - in_progress["psl"], 7, atol=0.02)
    calendar.set("2025-03-20")
    toy.revision = 8
    fetch(cache, request, refresh=True)
    assert not old.exists()


def test_offline_a_run_goes_on_with_a_warning_but_a_refresh_fails(cache, toy, calendar, caplog):
    request = ask("psl", "2025-01-01", None)
    before = contents(cache, request)
    calendar.set("2025-04-20")
    toy.works_for = 0
    assert contents(cache, request) == contents(cache, request) == before
    assert caplog.text.count("Going on without the latest days") == 1
    with pytest.raises(DownloadError):
        fetch(cache, request, refresh=True)
    with pytest.raises(DownloadError):
        cache.files(ask("psl", "2024-01-01", None))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (ask("psl g500"), "has no g500. Use any of psl"),
        (ask(""), "must be told its variables"),
        (ask("psl", "1980-01-01", "1985-01-01"), "runs from 1990-01-01 to 2025-03-05"),
        (ask("psl", area=Area(lat=(-40, -30), lon=(0, 5))), "has no cell in"),
    ],
)
def test_what_a_provider_lacks_is_refused(cache, request_, message):
    with pytest.raises(DownloadError, match=message):
        cache.files(request_)


def test_a_download_that_cannot_fit_is_refused_before_it_starts(cache, toy, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    with pytest.raises(DownloadError, match=r"100 bytes free. Set SWELTER_HOME"):
        cache.files(ask("psl"))
    assert toy.delivered == []


SECOND_PROCESS = """
import logging
from providers.asking import ask
from providers.test_cache import Cache, Toy
logging.basicConfig(level=logging.INFO, format="%(message)s")
toy = Toy()
print(*Cache(toy).files(ask("psl")), len(toy.delivered))
"""


def test_a_second_process_waits_for_the_first_and_fetches_nothing(cache, toy, monkeypatch):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    deliver, others = toy.deliver, []

    def deliver_once_the_other_waits(orders):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        others.append(
            subprocess.Popen([sys.executable, "-c", SECOND_PROCESS], env=environment, **pipes)
        )
        assert any("Waiting for another process" in line for line in others[0].stderr)
        return deliver(orders)

    monkeypatch.setattr(toy, "deliver", deliver_once_the_other_waits)
    (path,) = cache.files(ask("psl"))
    assert others[0].communicate(timeout=60)[0].split() == [str(path), "0"]


def test_today_is_the_date_in_utc(calendar):
    calendar.now = 86400 * 365 - 1
    assert clock.today() == date(1970, 12, 31)


def meridians(west, width):
    return {(west + step) % 360 for step in range(width + 1)}


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(*[st.integers(-360, 360), st.integers(0, 360)] * 2)
def test_longitudes_wrap_as_sets_of_meridians_do(west, width, other_west, other_width):
    one, other = areas.rectangle(0, 1, west, width), areas.rectangle(0, 1, other_west, other_width)
    ours, theirs = meridians(west, width), meridians(other_west, other_width)
    both = areas.hull(one, other)
    assert ours | theirs <= meridians(int(both.west), int(areas.width(both)))
    assert areas.holds(both, one)
    assert areas.holds(both, other)
    if width < 359:
        assert areas.holds(one, other) == (theirs <= ours)
    for seam in (0, -180):
        sides = areas.either_side(one, seam)
        assert all(seam <= w <= e <= seam + 360 for w, e in sides)
        assert {
            x % 360 for w, e in sides for x in range(int(w), int(e) + 1) if x < seam + 360
        } == ours
