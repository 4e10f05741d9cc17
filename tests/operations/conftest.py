import shutil
from pathlib import Path

import pytest

import swelter_flows
from growing import ATTRIBUTION, working_in, write_data
from studies import write_study
from swelter.registry.store import connect

TOY = """\
name: toy
kind: mean
data:
  station: {use: table, path: station*.csv, variables: {tasmax: {name: tx, units: degC}}}
sites:
  here: {lat: 46.5, lon: 3.5}
"""


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, prefect_api):
    """A working folder in which one process ran a study to its end."""
    with working_in(tmp_path_factory.mktemp("undisturbed"), prefect_api) as folder:
        write_data(folder)
        swelter_flows.run(write_study(folder, ATTRIBUTION), out="results")
    return folder


@pytest.fixture(scope="session")
def empty_registry(tmp_path_factory):
    with working_in(tmp_path_factory.mktemp("empty")) as folder:
        connect()
    return folder / "mlruns"


@pytest.fixture
def toy(workdir, empty_registry, monkeypatch):
    """A study of the quickest kind, the mean of a station, in an empty home."""
    info = workdir / "site-packages" / "toy_kind-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: toy-kind\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[swelter.kinds]\nmean = toy_kind:Mean\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "interface" / "toy")
    shutil.copytree(empty_registry, workdir / "mlruns")
    (workdir / "station.csv").write_text("date,tx\n2003-08-01,30\n2003-08-02,32\n")
    (workdir / "study.yaml").write_text(TOY)
    return workdir / "study.yaml"
