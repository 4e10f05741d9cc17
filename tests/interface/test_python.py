"""The Python interface: studies as dicts, data in memory, and the one Results class."""

import subprocess
import sys

import matplotlib as mpl
import nbformat
import pandas as pd
import pytest
import xarray as xr
from nbclient import NotebookClient

import swelter
from studies import SMALL
from swelter.data.request import Request
from swelter.errors import DataError, StudyError
from swelter.study.load import load_studies
from swelter_plugins.sources.synthetic import Synthetic

NAME = "small.here.base"
EVERY_IMPORT = """
import importlib, os, pkgutil
import matplotlib, matplotlib.font_manager, xarray

def settings():
    fonts = len(matplotlib.font_manager.fontManager.ttflist)
    ours = ("MLFLOW", "PREFECT", "SWELTER", "DO_NOT_TRACK", "NO_PROXY")
    environment = {k: v for k, v in os.environ.items() if k.upper().startswith(ours)}
    return dict(xarray.get_options()), repr(matplotlib.rcParams), fonts, environment

before = settings()
import swelter
for name in swelter.__all__:
    getattr(swelter, name)
for module in pkgutil.walk_packages(swelter.__path__, "swelter."):
    importlib.import_module(module.name)
assert settings() == before, settings()[3]
"""


@pytest.fixture(scope="module")
def climate():
    source = Synthetic(**{key: v for key, v in SMALL["data"]["world"].items() if key != "use"})
    names = ["g500", "psl", "tasmax"]
    return source.read(Request(variables=names))[names].load()


@pytest.fixture(scope="module")
def study(climate):
    """Fields as an archive names them, and a station's record in another unit."""
    fields = xr.Dataset({"msl": climate["psl"], "g500": climate["g500"]})
    station = (climate["tasmax"].squeeze(drop=True).to_series() + 273.15).to_frame("TX")
    in_kelvin = {"tasmax": {"name": "TX", "units": "K"}}
    return {key: value for key, value in SMALL.items() if key not in ("land", "forcing")} | {
        "data": {
            "fields": fields,
            "station": {"use": "table", "path": station, "variables": in_kelvin},
        },
        "years": SMALL["years"] | {"test": range(2007, 2013)},
        "target": {"data": "station"},
        "circulation": {"data": "fields", "variables": ("g500", "psl")},
    }


@pytest.fixture(scope="module")
def results(study, module_workdir):
    return swelter.run(study)


def test_a_study_of_data_in_memory_reads_their_values(results, climate):
    days = results.table("days").set_index("date")["tasmax"]
    truth = climate["tasmax"].squeeze(drop=True).to_series()
    assert len(days) > 2000
    assert (days - truth[days.index]).abs().max() < 1e-3


def test_the_same_data_in_memory_compute_nothing_again(results, study):
    again = swelter.run(study)
    assert not any(again.computed.values())
    assert not any(model.new for model in again.models)


def test_reopened_results_are_of_the_same_class_and_hold_the_same(results):
    reopened = swelter.open_results("results/small")
    assert type(reopened) is type(results) is swelter.Results
    pd.testing.assert_frame_equal(reopened.table("shares"), results.table("shares", "here", "base"))
    with pytest.raises(StudyError, match=r"no site in shares.csv called 'hear'.*Use one of: here"):
        results.table("shares", "hear")
    assert reopened.shap("here")["totals"].dims == ("member", "time", "feature")
    drawn = {path.stem for path in (results.folder / "figures").glob("*.png")}
    assert set(reopened.figures) == drawn


@pytest.mark.parametrize(
    ("method", "name", "known"),
    [
        ("table", "share", "shares"),
        ("figure", "here.base.share", "here.base.shares"),
        ("shap", "her", "here.base"),
    ],
)
def test_an_unknown_name_lists_the_known_ones(results, method, name, known):
    with pytest.raises(StudyError, match=f"Did you mean '{known}'. Use one of: "):
        getattr(results, method)(name)


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(StudyError, match="holds no results"):
        swelter.open_results(tmp_path)


def test_a_figure_follows_the_users_settings_only_on_request(results):
    with mpl.rc_context({"font.family": "serif", "xtick.labelsize": 17}):
        own, theirs = (
            results.figure("here.base.shares", use_rcparams=asked).axes[0].get_xticklabels()[0]
            for asked in (False, True)
        )
    assert (own.get_fontsize(), own.get_family()) == (7, ["sans-serif"])
    assert (theirs.get_fontsize(), theirs.get_family()) == (17, ["serif"])


def test_its_model_predicts_from_stored_data_and_from_new_ones_of_the_same_form(results, study):
    model, july = swelter.load_model(NAME), {"start": "2010-07-01", "end": "2010-07-31"}
    scored = results.table("days").set_index("date").loc["2010-07", "probability"]
    assert model.predict(**july)["probability"].to_numpy() == pytest.approx(scored, abs=1e-4)
    lately = study["data"]["fields"].sel(time="2010")
    found = swelter.predict(NAME, **july, data={"fields": lately})
    assert found["probability"].to_numpy() == pytest.approx(scored, abs=1e-4)


def test_a_notebook_that_starts_anew_shows_the_results_and_restyles_a_figure(results):
    cells = [
        "import swelter\nresults = swelter.open_results('results/small')\nresults",
        "figure = results.figure('here.base.shares')\nfigure.suptitle('My own title')\n"
        "figure.savefig('mine.svg')\nfigure",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    overview, figure = (cell.outputs[-1].data for cell in NotebookClient(notebook).execute().cells)
    assert "<code>shares</code>" in overview["text/html"]
    assert "<summary>" in overview["text/html"]
    assert "image/png" in figure
    assert "My own title" in (results.folder.parents[1] / "mine.svg").read_text()


def test_values_that_changed_since_a_packed_file_was_opened_are_not_clipped(workdir, climate):
    packing = {"dtype": "int16", "scale_factor": 0.1, "add_offset": 101_000, "_FillValue": -32767}
    pressure = climate[["psl"]].isel(time=slice(3)).clip(99_000, 103_000)
    pressure.to_netcdf("packed.nc", encoding={"psl": packing})
    changed = xr.load_dataset("packed.nc")
    changed["psl"].values[0] = 95_000
    source = load_studies(SMALL, {"data.world": changed})["base"].data["world"]
    assert source.read(Request(variables=["psl"]))["psl"].min() == 95_000


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (["study.yaml"], StudyError, "a list is not a study"),
        (SMALL | {"seed": "one"}, StudyError, "the study: seed"),
        (SMALL | {"data": {"world": xr.DataArray([1.0])}}, DataError, "data.world: the DataArray"),
    ],
)
def test_a_mistake_in_a_dict_gets_one_message(workdir, given, error, message):
    with pytest.raises(error, match=message):
        swelter.check(given)


def test_importing_any_part_changes_no_global_setting():
    done = subprocess.run(
        [sys.executable, "-c", EVERY_IMPORT], capture_output=True, text=True, env={}
    )
    assert done.returncode == 0, done.stderr
