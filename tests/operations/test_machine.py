"""Machines as users have them: little memory, no display, a home that they may only read."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import swelter
from growing import FORECAST, write_data
from studies import swelter as command
from studies import write_study
from swelter.util import memory
from swelter_flows.api import ui
from swelter_flows.compute.workers import worker_count


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/job/step", {"job/memory.max": 2_600_000_000, "job/step/memory.max": "max"}),
        ("4:memory:/job/step\n1:cpu:/", {"memory/job/step/memory.limit_in_bytes": 2_600_000_000}),
        ("0::/hidden/in/a/container", {"memory.max": 2_600_000_000}),
    ],
)
def test_workers_fit_into_their_control_group(membership, limits, tmp_path, monkeypatch):
    for name, text in (limits | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.delenv("SWELTER_WORKERS", raising=False)
    assert (memory.memory_limit(), worker_count()) == (2_600_000_000, 1)


def test_a_study_that_does_not_fit_into_its_slurm_job_is_refused(tmp_path):
    write_data(tmp_path)
    study = write_study(tmp_path, FORECAST, forecasters=[{"use": "eesn", "units": 2000}])
    done = command("check", study, cwd=tmp_path, SLURM_MEM_PER_CPU="50", SLURM_CPUS_ON_NODE="2")
    assert done.returncode == 2
    assert "the limit here is 0.1 GB" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_a_browser_is_opened_only_on_a_display_and_where_a_snap_sees_it(tmp_path, monkeypatch):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert not ui._has_browser()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(ui.webbrowser, "open", str)
    (tmp_path / "snap").mkdir()
    with ui._in_browser("http://127.0.0.1:1/?token=s3cret"):
        (file,) = tmp_path.glob("[!.]*/open.html")
        assert file.parent.stat().st_mode & 0o077 == 0
    assert not file.exists()


@pytest.mark.parametrize(
    ("arguments", "status"), [("models pin toy.here.base", 2), ("schedule --list", 0)]
)
def test_a_home_that_may_only_be_read_gives_no_traceback(toy, arguments, status):
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")
    swelter.run(toy)
    swelter.schedule(toy, "0 3 * * *")
    paths = [toy.parent / "site-packages", Path(__file__).parents[1] / "interface" / "toy"]
    subprocess.run(["chmod", "-R", "a-w", "mlruns"], check=True)
    done = subprocess.run(
        [*as_a_user, sys.executable, "-m", "swelter_flows", *arguments.split()],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
    )
    subprocess.run(["chmod", "-R", "u+w", "mlruns"], check=True)
    assert done.returncode == status, done.stderr
    assert ("Set SWELTER_HOME" in done.stderr) == bool(status)
