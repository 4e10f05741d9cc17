"""A short version of benchmarks/crashes.py."""

import shutil
import sys
from contextlib import ExitStack

import pytest

import swelter_flows
from crashing import (
    Process,
    damage,
    finished_members,
    finished_tasks,
    registered,
    small_disk,
    start,
    tables,
)
from growing import working_in
from swelter.registry import writing
from swelter_flows.errors import MachineError


def test_a_study_that_is_stopped_three_times_ends_the_same(undisturbed, tmp_path):
    home = tmp_path / "mlruns"

    def run(workers):
        arguments = "run", undisturbed / "study.yaml", "--out", "results"
        return start(*arguments, cwd=tmp_path, SWELTER_WORKERS=workers)

    with run("0") as creating:
        creating.until(lambda: any(home.glob(".partial-*mlflow.db")), every=0.02)
        creating.kill()
    with run("0") as training:
        training.until(lambda: len(finished_members(home)) >= 2, every=0.1)
        assert "Traceback" not in training.interrupt()
    finished = finished_tasks(home)
    with run("1") as registering:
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


def test_four_processes_that_race_to_create_a_home_leave_sound_databases(tmp_path):
    script = """
import multiprocessing, pathlib, prefect.server.database.orm_models
from swelter.registry.store import connect, open_registry
from swelter_flows.servers.prefect_internals import prepare_database

def begin(_):
    together.wait()
    open_registry()
    connect()
    together.wait()
    prepare_database(pathlib.Path("mlruns/prefect/prefect.db").absolute())

forking = multiprocessing.get_context("fork")  # so that the imports are paid for once
together = forking.Barrier(4, timeout=120)
with forking.Pool(4) as pool:
    pool.map(begin, range(4))
"""
    home = tmp_path / "mlruns"
    (home / "prefect").mkdir(parents=True)
    with Process(sys.executable, "-c", script, cwd=tmp_path, PREFECT_HOME=str(tmp_path)) as race:
        race.finish()
    assert len(list(home.rglob("*.db"))) == 2
    assert not list(home.rglob("*.unusable"))
    assert not damage(home)


def test_a_full_disk_is_named_and_the_run_goes_on_later(undisturbed, tmp_path, prefect_api):
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(small_disk(tmp_path, 64))
        except PermissionError as error:
            pytest.skip(str(error))
        stack.enter_context(working_in(disk, prefect_api))
        shutil.copytree(undisturbed / "mlruns/cache", disk / "mlruns/cache")
        store = writing._store

        def fill_then_store(*arguments):
            """Fill the disk once the first run has been opened in the registry."""
            if not (disk / "ballast").exists():
                (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free))
            return store(*arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(writing, "_store", fill_then_store)
            with pytest.raises(MachineError, match=f"holds {disk}.* is full"):
                swelter_flows.run(undisturbed / "study.yaml", out="results")
        assert damage(disk / "mlruns")

        (disk / "ballast").unlink()
        outcome = swelter_flows.run(undisturbed / "study.yaml", out="results")
        assert not any(outcome.computed.values())
        assert not damage(disk / "mlruns")
        assert tables(disk / "results") == tables(undisturbed / "results")
        assert registered(disk / "mlruns") == registered(undisturbed / "mlruns")
