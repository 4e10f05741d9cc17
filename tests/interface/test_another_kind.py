"""A kind of study that shared code has never heard of goes through every shared command."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import swelter
from swelter.errors import StudyError
from swelter_flows.cli import app

STUDY = """\
name: toy
kind: mean
data:
  station: {use: table, path: station.csv, variables: {tasmax: {name: tx, units: degC}}}
sites:
  here: {lat: 46.5, lon: 3.5}
"""


@pytest.fixture
def installed(workdir, monkeypatch):
    info = workdir / "site-packages" / "toy_kind-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: toy-kind\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[swelter.kinds]\nmean = toy_kind:Mean\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(Path(__file__).with_name("toy"))
    Path("study.yaml").write_text(STUDY)


def observe(*temperatures):
    days = pd.date_range("2003-08-01", periods=len(temperatures), name="date")
    pd.DataFrame({"tx": temperatures}, days).to_csv("station.csv")


def printed(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def test_it_runs_registers_lists_predicts_retrains_and_travels(installed, monkeypatch):
    observe(30.0, 31.0, 35.0)
    assert "here (base): a mean" in printed("check", "study.yaml")
    assert "Registered: toy.here.base version 1 (champion)" in printed("run", "study.yaml")

    results = swelter.open_results("results/toy")
    assert results.kind == "mean"
    assert results.table("timings")["stage"].tolist() == ["average", "register", "report"]
    assert "here averages 32.0 degC." in results.report.read_text()
    assert "mean 32.0 degC" in printed("models", "list")
    assert "2003-08-01 to 2003-08-03" in printed("models", "show", "toy.here.base")
    assert "3.00" in printed("predict", "toy.here.base", "--start", "2003-08-03")

    assert [each.outcome for each in swelter.retrain("study.yaml")] == ["unchanged"]
    observe(30.0, 31.0, 35.0, 36.0)
    assert [each.outcome for each in swelter.retrain("study.yaml")] == ["promoted"]

    bundle = swelter.export_model("toy.here.base")
    monkeypatch.setenv("SWELTER_HOME", "elsewhere")
    swelter.import_model(bundle)
    assert swelter.load_model("toy.here.base").mean == 33


def test_a_kind_that_is_not_installed_is_named_with_those_that_are(tmp_path):
    with pytest.raises(StudyError, match=r"kind: 'median' is not a kind.*attribution.*forecast"):
        swelter.check({"name": "toy", "kind": "median"})


def test_its_sweep_is_told_by_the_metrics_that_it_registers(installed):
    observe(30.0, 31.0, 35.0)
    Path("cooler.csv").write_text("date,tx\n2003-08-01,20.5\n2003-08-02,21.5\n")
    sweep = {"data.station.path": {"warm": "station.csv", "cool": "cooler.csv"}, "seed": [0, 1]}
    results = swelter.run("study.yaml", {"sweep": sweep})
    choices = results.table("choices").set_index("factor")[["share", "low", "high"]]
    assert choices.to_numpy().tolist() == [[1, 21, 32], [0, 26.5, 26.5]]
    assert "matters most is data.station.path" in results.report.read_text("utf-8")
