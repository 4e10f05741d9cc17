"""A short version of benchmarks/crashes.py, and runs that share a home."""

import shutil
from contextlib import ExitStack

import pytest

import swelter_flows
from crashing import (
    damage,
    finished_members,
    finished_tasks,
    registered,
    small_disk,
    start,
    tables,
)
from growing import FORECAST, working_in, write_data
from studies import write_study
from swelter_flows.faults import MachineError


def test_a_study_that_is_stopped_three_times_ends_the_same(undisturbed, tmp_path):
    home = tmp_path / "mlruns"

    def run(workers):
        arguments = "run", undisturbed / "study.yaml", "--out", "results"
        return start(*arguments, cwd=tmp_path, SWELTER_WORKERS=workers)

    with run("1") as first_start:
        first_start.until(lambda: any(home.glob(".partial-*mlflow.db")), every=0.02)
        first_start.kill()
    with run("0") as training:
        training.until(lambda: len(finished_members(home)) >= 2, every=0.1)
        assert "Traceback" not in training.interrupt()
    finished = finished_tasks(home)
    with run("0") as registering:
        registering.until(lambda: len([*home.glob("artifacts/*")]) >= 2, every=0.1)
        registering.kill()
    assert damage(home)
    with working_in(tmp_path):
        outcome = swelter_flows.run(undisturbed / "study.yaml", out="results")

    assert not any(outcome.computed.values())
    assert not damage(home)
    assert finished.items() < finished_tasks(home).items()
    assert finished_tasks(home).keys() == finished_tasks(undisturbed / "mlruns").keys()
    assert tables(tmp_path / "results") == tables(undisturbed / "results")
    assert registered(home) == registered(undisturbed / "mlruns")


def test_four_runs_at_once_in_a_new_home_all_finish(tmp_path):
    write_data(tmp_path)
    study = write_study(tmp_path, FORECAST)
    with ExitStack() as stack:
        runs = [
            stack.enter_context(
                start("run", study, "--set", f"name={name}", cwd=tmp_path, SWELTER_WORKERS="0")
            )
            for name in ("twin", "twin", "third", "fourth")
        ]
        assert not any("Traceback" in run.finish() for run in runs)
    models = registered(tmp_path / "mlruns")
    assert {name.partition(".")[0] for name, *_ in models} == {"twin", "third", "fourth"}
    assert {(versions, alias) for _, versions, alias in models} == {(1, "champion")}
    assert tables(tmp_path / "results/twin") == tables(tmp_path / "results/third")
    assert not damage(tmp_path / "mlruns")


def test_a_full_disk_is_named_and_the_run_goes_on_later(undisturbed, tmp_path, prefect_api):
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(small_disk(tmp_path, 64))
        except PermissionError as error:
            pytest.skip(str(error))
        stack.enter_context(working_in(disk, prefect_api))
        shutil.copytree(undisturbed / "mlruns/cache", disk / "mlruns/cache")
        results = sum(f.stat().st_size for f in (undisturbed / "results").rglob("*"))
        database = (undisturbed / "mlruns/mlflow.db").stat().st_size
        # There is room for the results and the database, and not for the registry's files.
        room = shutil.disk_usage(disk).free - database - results * 3 // 2
        (disk / "ballast").write_bytes(bytes(room))
        with pytest.raises(MachineError, match=f"holds {disk}.* is full"):
            swelter_flows.run(undisturbed / "study.yaml", out="results")
        assert damage(disk / "mlruns")

        (disk / "ballast").unlink()
        outcome = swelter_flows.run(undisturbed / "study.yaml", out="results")
        assert not any(outcome.computed.values())
        assert not damage(disk / "mlruns")
        assert tables(disk / "results") == tables(undisturbed / "results")
        assert registered(disk / "mlruns") == registered(undisturbed / "mlruns")
