"""All that a plugin from outside is made of counts in the cache, and in a model's digest."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from growing import FORECAST, write_data
from studies import write_study
from swelter import provenance
from swelter.errors import PluginError
from swelter.study.saved import changed_plugins
from swelter.tables import read_table
from swelter.util import code
from swelter.util.outside_code import outside_code
from swelter_flows.cli import app

PLUGIN = """
from pathlib import Path
from typing import ClassVar

import shifted_helper
from swelter.extension import hookimpl
from swelter_plugins.forecasters.persistence import Persistence

HERE = Path(__file__).parent


class Shifted(Persistence):
    name: ClassVar[str] = "shifted"
    folder: Path

    def predict(self, *arguments, **options):
        files = [HERE / "shift.txt", *self.folder.iterdir()]
        shift = shifted_helper.SHIFT + sum(float(file.read_text()) for file in files)
        return super().predict(*arguments, **options) + shift


@hookimpl
def swelter_forecasters():
    return [Shifted]
"""
EDITS = {
    "installed/shift.txt": "{}",
    "installed/shifted_helper.py": "SHIFT = {}",
    "shifts/first.txt": "{}",
}


def command(*arguments):
    """Run the command as if in a new process."""
    for module in ("shifted", "shifted_helper"):
        sys.modules.pop(module, None)
    provenance._as_imported.pop("shifted", None)
    code.used_code_digest.cache_clear()
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def study(workdir, monkeypatch):
    (info := workdir / "installed" / "shifted-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: shifted\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[swelter]\nshifted = shifted\n")
    (workdir / "installed" / "shifted.py").write_text(PLUGIN)
    (workdir / "shifts").mkdir()
    for file, text in EDITS.items():
        Path(file).write_text(text.format(0))
    monkeypatch.syspath_prepend(info.parent)
    write_data(workdir)
    forecasters = [{"use": "shifted", "folder": str(workdir / "shifts")}]
    return str(write_study(workdir, FORECAST, leads=[1], forecasters=forecasters))


@pytest.mark.usefixtures("blank_figures")
def test_an_edit_gives_new_results_and_refuses_the_old_model(study):
    def bias():
        command("run", study)
        return read_table(Path("results/weeks/skill.csv")).set_index("model")["bias"]["shifted"]

    biases = [bias()]
    for version, (file, text) in enumerate(EDITS.items(), 1):
        model = f"weeks.here.base.shifted/{version}"
        assert command("predict", model).exit_code == 0
        Path(file).write_text(text.format(1.0))
        with pytest.raises(PluginError, match="has changed since"):
            command("predict", model)
        biases.append(bias())
    steps = np.diff(biases)  # each of one standard deviation
    assert steps == pytest.approx([steps[0]] * 3, abs=1e-3)
    assert steps[0] > 1

    origins = json.loads(Path("results/weeks/provenance.json").read_text())["plugins"]
    of_format_2 = [{k: each[k] for k in each.keys() - {"files", "named"}} for each in origins]
    Path("installed/shift.txt").write_text("2")
    assert changed_plugins(origins)
    assert not changed_plugins(of_format_2)


def test_a_library_counts_by_its_version_and_what_lies_near_does_not(tmp_path, monkeypatch):
    source = "import json, sklearn\nfrom pathlib import Path\nROOT = Path(__file__).parent / '.'\n"
    (tmp_path / "lonely.py").write_text(source + "KEYS = {'results': 1}\n")
    (tmp_path / "results").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    assert outside_code("lonely").files == (tmp_path / "lonely.py",)
    assert provenance.libraries_used(["lonely"]).keys() >= {"scikit-learn", "joblib"}
    assert "torch" not in provenance.libraries_used(["lonely"])
