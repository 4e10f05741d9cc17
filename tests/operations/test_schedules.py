import itertools
import json
import logging
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

import swelter_flows
from crashing import damage, query, start
from growing import FORECAST, working_in, write_data
from studies import write_study
from swelter.errors import DataError, StudyError
from swelter.retraining.decision import Decision, Evidence, decide
from swelter_flows.cli import app
from swelter_flows.scheduling import run_one
from swelter_flows.scheduling.run_one import keep_up_to_date

EVERY_TWO_SECONDS = "* * * * * */2"


@pytest.fixture
def study(tmp_path):
    with working_in(tmp_path):
        yield write_study(tmp_path, FORECAST)


def command(*arguments):
    return CliRunner().invoke(app, ["schedule", *arguments], catch_exceptions=False).stdout


def test_a_schedule_fires_survives_a_kill_and_adds_to_the_record(study, tmp_path, prefect_api):
    home, here = tmp_path / "mlruns", {"cwd": tmp_path, "SWELTER_WORKERS": "0"}
    issued = home / "records/weeks/issued.csv"
    write_data(tmp_path, "2013-01-14")
    with working_in(tmp_path, prefect_api):
        swelter_flows.run(study)
        assert len(swelter_flows.record_forecasts(study)) == 8
    first = issued.read_text()

    def runs(condition):
        return query(
            home / "prefect/prefect.db",
            f"""SELECT state_name, start_time, end_time FROM flow_run
            WHERE deployment_id IS NOT NULL AND {condition} ORDER BY start_time""",
        )

    write_data(tmp_path, "2013-01-22")
    with start("schedule", study, "--cron", EVERY_TWO_SECONDS, **here) as scheduler:
        scheduler.until(lambda: "Retraining" in scheduler.output and runs("state_type = 'RUNNING'"))
        scheduler.kill()
    assert issued.read_text() == first

    with start("schedule", **here) as scheduler:
        scheduler.until(lambda: scheduler.output.count("Retraining") == 2)
        assert "A scheduler is running" in command()
        assert "16 forecasts, 0 scored" in command("--list")
        assert "Traceback" not in scheduler.interrupt()
    assert issued.read_text().startswith(first)
    assert not damage(home)

    begun = runs("run_count > 0")
    assert [state for state, *_ in begun][:2] == ["Crashed", "Completed"]
    assert all(earlier[2] <= later[1] for earlier, later in itertools.pairwise(begun))
    assert runs("state_name = 'Skipped'")
    assert runs("NOT auto_scheduled"), "the interrupted run would have waited for its next time"


def test_schedules_are_saved_listed_and_removed(study):
    saved = command(str(study), "--cron", "0 3 1 10 *", "--timezone", "Europe/Madrid", "--no-serve")
    assert "-10-01 03:00 CEST" in saved
    assert "No scheduler is running" in saved
    (schedule,) = swelter_flows.schedules()
    due = schedule.next_time().astimezone(UTC)
    assert (due.hour, due > datetime.now(UTC)) == (1, True)
    assert "Last: never" in command("--list")
    with pytest.raises(StudyError, match="Did you mean 'weeks'"):
        command("--remove", "week")
    assert "no schedule" in command("--remove", "weeks")


def test_a_schedule_keeps_to_its_registry(study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", "postgresql://me:s3cret@127.0.0.1/registry")
        schedule = swelter_flows.schedule(study, "0 3 * * *")
    assert "s3cret" not in (study.parent / "mlruns/schedules/weeks.json").read_text()
    with pytest.raises(StudyError, match=r"scheduled for .*127\.0\.0\.1/registry"):
        keep_up_to_date(schedule)


def test_a_command_hears_of_refused_data(study):
    notify = "sh -c 'echo $SWELTER_STATUS > heard; cat >> heard'"
    schedule = swelter_flows.schedule(study, "0 3 * * *", notify=notify)
    with pytest.raises(DataError):
        keep_up_to_date(schedule)
    heard = (study.parent / "heard").read_text()
    assert heard.startswith("refused\nswelter, weeks: refused.")
    assert "station.nc: no such file" in heard.splitlines()[1]


def test_a_stale_feed_is_an_alert_though_another_schedule_is_damaged(study, monkeypatch):
    def warn(schedule):
        logging.getLogger("swelter.forecast").warning("It stopped.", extra={"stale": True})
        return [], []

    monkeypatch.setattr(run_one, "_retrain", warn)
    swelter_flows.schedule(study, "0 3 * * *", notify="sh -c 'cat > heard'")
    (study.parent / "mlruns/schedules/other.json").write_text("{")
    keep_up_to_date(run_one.find_schedule("weeks"))
    assert (study.parent / "heard").read_text() == "swelter, weeks: stale. It stopped.\n"


def test_a_script_beside_the_study_is_notified_from_any_folder(study, monkeypatch):
    (script := study.parent / "alert").write_text('#!/bin/sh\ncat > "$1"\n')
    script.chmod(0o700)
    command(str(study), "--cron", "0 3 * * *", "--notify", "./alert ./heard", "--no-serve")
    monkeypatch.chdir(study.parent / "mlruns")
    command("--test", "weeks")
    assert (study.parent / "heard").read_text().startswith("swelter, weeks: test.")


def test_a_rejection_gives_its_reason_in_the_first_line(study, monkeypatch):
    evidence = Evidence("it has no skill", None, ["A remark."])
    decisions = [Decision("weeks.a", "unchanged", 1), decide("weeks.b", 1, 2, ["New."], evidence)]
    monkeypatch.setattr(run_one, "_retrain", lambda schedule: (decisions, []))
    keep_up_to_date(swelter_flows.schedule(study, "0 3 * * *", notify="sh -c 'cat > heard'"))
    first_line = (study.parent / "heard").read_text().splitlines()[0]
    assert re.fullmatch(r"swelter, weeks: rejected\. weeks\.b: .*it has no skill\.", first_line)


@pytest.mark.parametrize("change", [("{", "["), ("0 3", "0 33"), ("UTC", "Nowhere")])
def test_a_damaged_schedule_hides_no_other_and_can_be_removed(study, change):
    swelter_flows.schedule(study, "0 3 * * *")
    sound = study.parent / "mlruns/schedules/weeks.json"
    sound.with_stem("broken").write_text(sound.read_text().replace(*change))
    assert command("--list").count("weeks: '") == 1
    assert "Removed" in command("--remove", "broken")
    assert not sound.with_stem("broken").exists()


def test_a_webhook_hears_of_a_failure_and_its_address_stays_secret(study, caplog):
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{hook.server_port}/s3cret"
        schedule = swelter_flows.schedule(study, "0 3 * * *", notify=url)
        assert "Notified 127.0.0.1." in command("--test", "weeks")
        study.write_text("name: [")
        with pytest.raises(StudyError):
            keep_up_to_date(schedule)
        hook.shutdown()
    assert [(each["study"], each["status"]) for each in heard] == [
        *(("weeks", "test"), ("weeks", "failed"))
    ]
    with pytest.raises(StudyError):
        keep_up_to_date(schedule)
    listed = command("--list")
    assert "127.0.0.1 could not be notified (ConnectionError)" in listed
    assert "s3cret" not in listed + caplog.text + repr(schedule)
    assert (study.parent / "mlruns/schedules/weeks.notify").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"cron": "yearly"}, "names no time"),
        ({"cron": "0 3 31 2 *"}, "names no time"),
        ({"cron": "R 3 * * *"}, "names no time"),
        ({"timezone": "Europe/Madird"}, "Europe/Madrid"),
        ({"cluster": "slurm.yaml"}, "not a cluster"),
        ({"notify": "maill me"}, "nor a program"),
        ({"overrides": ["leeds=[1]"]}, "leads"),
    ],
)
def test_a_mistake_is_refused_now_and_not_when_due(study, arguments, complaint):
    with pytest.raises(StudyError, match=complaint):
        swelter_flows.schedule(study, **{"cron": "0 3 * * *"} | arguments)
    assert not swelter_flows.schedules()
