"""The built wheel, and a new plugin of each kind."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import swelter_flows
from installing import install
from studies import SMALL, small_study, write_study
from swelter.data.request import Request
from swelter.errors import PluginError
from swelter.extension.contracts import SHORT_KINDS

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_three_packages_with_all_their_files(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    packages = ("orchestrator/swelter", "plugins/swelter_plugins", "flows/swelter_flows")
    assert packed == {
        file.relative_to((ROOT / package).parent).as_posix()
        for package in packages
        for file in (ROOT / package).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


@pytest.fixture
def new_plugins(workdir, monkeypatch):
    for kind in SHORT_KINDS.values():
        folder = swelter_flows.new_plugin(f"my-{kind}", kind)
        install(folder, monkeypatch)
        own_test = next((folder / "tests").iterdir())
        namespace = {}
        exec(own_test.read_text(), namespace)
        namespace["test_it_keeps_the_contract"](*([workdir] if kind == "source" else []))
    return workdir


def test_new_plugins_go_from_nothing_to_the_registry(new_plugins, monkeypatch):
    world = small_study().data["world"].read(Request(variables=("tasmax",)))
    world.tasmax.squeeze(drop=True).to_series().rename_axis("date").to_csv("station.csv")
    study = write_study(
        new_plugins,
        data={"station": {"use": "my-source", "path": "station.csv"}},
        target={"data": "station"},
        land={"use": "my-land", "data": "world"},
        architecture={"use": "my-architecture"},
        explainer={"use": "my-explainer"},
        training={"refits": 0},
    )
    outcome = swelter_flows.run(study)
    shares = outcome.table("shares").set_index("name").share
    assert shares["circulation"] > 50 > shares["rain14"] > 0
    predicted = swelter_flows.load_model("small.here.base").predict()
    both = pd.merge(predicted, outcome.table("days"), on="date")
    assert both.probability_x.to_numpy() == pytest.approx(both.probability_y, abs=1e-5)

    forecast = {
        "name": "weeks",
        "kind": "forecast",
        "data": SMALL["data"],
        "years": {"train": "1980-2004", "validation": "2005-2008", "test": "2009-2012"},
        "leads": [1],
        "response": {"data": "world"},
        "forecasters": ["my-forecaster", "analogues"],
        "tuning": {"trials": 2},
    }
    outcome = swelter_flows.run(write_study(new_plugins, forecast))
    rmse = outcome.table("skill").set_index("model").rmse
    assert max(rmse["my-forecaster"], rmse["analogues"]) < rmse["climatology"]
    assert "weeks.here.base.my-forecaster" in {model.name for model in outcome.models}

    monkeypatch.setattr(sys, "path", [path for path in sys.path if "my-land" not in path])
    with pytest.raises(PluginError, match="Install the package swelter-my-land"):
        swelter_flows.load_model("small.here.base")
