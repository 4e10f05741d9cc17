import random
import time
from email.utils import formatdate

import pytest

from providers.servers.loopback import Files, Reply
from swelter.data.downloads import http, retries
from swelter.data.downloads.budget import Budget
from swelter.errors import DownloadError

BLOCK = 1 << 16
CONTENT = random.Random(0).randbytes(10 * BLOCK)


@pytest.fixture
def save(files, tmp_path):
    files.files["/data"] = CONTENT

    def save():
        with http.patient() as session:
            http.save(session, f"{files.url}/data?signature=hush", tmp_path / "data")
        return (tmp_path / "data").read_bytes()

    return save


def test_a_transfer_that_keeps_breaking_goes_on_and_sends_no_byte_twice(files, save):
    files.fail(BLOCK, times=9)
    assert save() == CONTENT
    assert files.sent == len(CONTENT)


def break_off(files, save):
    files.fail(4 * BLOCK)
    files.fail(Reply(status=503), times=1000)
    with pytest.raises(DownloadError, match=r"503.*Try again later"):
        save()
    files.faults.clear()


def test_a_partial_file_is_resumed_by_a_later_try(files, save, tmp_path):
    break_off(files, save)
    assert not (tmp_path / "data").exists()
    assert save() == CONTENT
    assert files.sent == len(CONTENT)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_file_that_changed_meanwhile_is_not_spliced(files, save):
    break_off(files, save)
    files.files["/data"] = CONTENT[::-1]
    assert save() == CONTENT[::-1]


def test_a_refused_range_starts_again(files, save):
    break_off(files, save)
    files.fail(Reply(status=416))
    assert save() == CONTENT


def test_a_transfer_that_never_gets_further_is_given_up(files, save):
    files.fail(10, times=1000)
    with pytest.raises(DownloadError, match="cannot be reached"):
        save()
    assert files.faults


@pytest.mark.parametrize("fault", ["dropped", "busy", "broken"])
def test_ten_minutes_of_faults_are_outlasted_from_the_first_request(files, save, calendar, fault):
    start = calendar.now
    if fault == "dropped":
        files.go_down(600)
    else:
        files.fail(Reply(status=502) if fault == "busy" else 10, times=9)
    assert save() == CONTENT
    assert 600 <= calendar.now - start < 900


def test_a_provider_that_has_answered_is_waited_for_through_the_night(files, calendar):
    files.files["/data"] = b"data"
    with http.patient() as session:
        http.get(session, f"{files.url}/data")
        files.go_down(10 * 3600)
        assert http.get(session, f"{files.url}/data").content == b"data"
        files.go_down(48 * 3600)
        with pytest.raises(DownloadError, match="cannot be reached"):
            http.get(session, f"{files.url}/data")
    assert max(calendar.sleeps) == 300


def test_no_connection_is_reported_in_seconds_unless_the_network_was_just_there(
    files, save, calendar
):
    with Files() as gone:
        pass
    with retries.one_fetch():
        for longest in (6, 1200):
            calendar.sleeps.clear()
            with http.patient() as session, pytest.raises(DownloadError, match="cannot be reached"):
                http.get(session, gone.url)
            assert longest / 2 < sum(calendar.sleeps) <= longest
            save()


def test_a_failure_of_tls_in_the_middle_of_a_fetch_is_tried_again(files, calendar, monkeypatch):
    monkeypatch.setattr(retries, "AFTER_FIRST_ANSWER", 60)
    files.files["/data"] = b"data"
    with http.patient() as session:
        http.get(session, f"{files.url}/data")
        with pytest.raises(DownloadError, match="SSLError"):
            http.get(session, f"https://{files.host}/data")  # it speaks no TLS
    assert sum(calendar.sleeps) > 60


def test_the_pace_slackens_when_the_provider_finds_it_too_fast(files, calendar):
    files.files["/data"] = b"data"
    with http.patient(pace=3) as session:
        for seconds in (6, 12, 12):
            files.fail(Reply(status=429), times=3)
            http.get(session, f"{files.url}/data")
            http.get(session, f"{files.url}/data")
            assert calendar.sleeps[-1] == seconds


def test_retry_after_may_be_seconds_or_a_date(files, save, calendar):
    files.fail(Reply(status=429, headers={"Retry-After": "90"}))
    files.fail(
        Reply(status=503, headers={"Retry-After": formatdate(time.time() + 900, usegmt=True)})
    )
    assert save() == CONTENT
    assert calendar.sleeps == [90, pytest.approx(900, abs=100)]


def test_a_pause_of_hours_is_left_to_the_user(files, save, calendar):
    files.fail(Reply(status=429, headers={"Retry-After": "18000"}))
    with pytest.raises(DownloadError, match=r"5.0 hours"):
        save()
    assert calendar.sleeps == []


def test_a_web_page_is_not_taken_for_data(files, save, tmp_path):
    files.fail(Reply(b"<html><h1>Hotel login</h1></html>", headers={"Content-Type": "text/html"}))
    with pytest.raises(DownloadError, match=r"web page in place of data \(Hotel login\)"):
        save()
    assert not (tmp_path / "data").exists()


def test_an_error_shows_the_address_without_its_query(files, save):
    files.files.clear()
    with pytest.raises(DownloadError, match="/data answered 404") as failure:
        save()
    assert "hush" not in str(failure.value)


def test_a_budget_holds_in_every_window_and_across_processes(tmp_path, calendar):
    limits, spent = {60: 10, 3600: 25, 86400: 48}, []

    def spend():
        Budget("Toy", tmp_path / "ledger.json", limits).spend(4)
        spent.append(calendar.now)

    for _ in range(12):
        spend()
    assert [when - spent[0] for when in spent] == [
        *(0, 0, 60, 60, 120, 120, 3600, 3600, 3660, 3660, 3720, 3720)
    ]
    with pytest.raises(DownloadError, match="Try again in 23 hours"):
        spend()
