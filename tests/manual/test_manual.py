"""The manual's links lead somewhere, and its commands and Python run, on synthetic data.

A ``console`` or ``python`` block is run. A ``sh`` block needs a provider or a cluster, or never
ends, so its ``swelter`` lines are only parsed. A ``yaml`` block that begins with a file's name
is saved under that name.
"""

import ast
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import mlflow
import nbformat
import pandas as pd
import pytest
import typer
from matplotlib.figure import Figure
from typer.testing import CliRunner

import swelter_flows
from installing import install
from studies import SMALL
from swelter.data.request import Request
from swelter.study.document import as_text, parse, read_document
from swelter.study.load import parse_study
from swelter.study.overlay import merge
from swelter_flows.cli import app
from swelter_plugins.sources.synthetic import Synthetic

pytestmark = pytest.mark.usefixtures("blank_figures")

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
NOTEBOOKS = sorted((ROOT / "docs" / "tutorials").glob("*.ipynb"))
QUICK = {key: SMALL[key] for key in ("tuning", "explainer")} | {
    "training": SMALL["training"] | {"members": 1, "refits": 2, "folds": 2}
}


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def each_page(*languages):
    pages = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


def test_the_generated_references_are_current():
    for name, page in runpy.run_path(ROOT / "docs" / "references.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "run `make docs`"


def test_the_site_builds_with_no_dead_link_and_can_be_searched(tmp_path):
    command = [
        sys.executable,
        "-m",
        "sphinx",
        "--quiet",
        "--fail-on-warning",
        ROOT / "docs",
        tmp_path,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "open_results" in (tmp_path / "searchindex.js").read_text()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=[path.stem for path in NOTEBOOKS])
def test_a_tutorial_runs_and_shows_what_it_was_saved_with(path, workdir):
    names = {}
    for cell in (c for c in nbformat.read(path, as_version=4).cells if c.cell_type == "code"):
        statements = ast.parse(cell.source).body
        shown = statements.pop() if isinstance(statements[-1], ast.Expr) else None
        exec(ast.unparse(statements), names)
        value = shown and eval(ast.unparse(shown), names)
        saved = {kind for output in cell.outputs for kind in output.get("data", ())}
        assert ("image/png" in saved) == isinstance(value, Figure)
        if isinstance(value, pd.DataFrame):
            assert len(value)
            assert all(str(column) in cell.outputs[-1].data["text/plain"] for column in value)


@each_page()
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@each_page("sh")
def test_commands_that_cannot_run_here_are_valid(page):
    for _, text in blocks(page, "sh"):
        for words in (words for words in commands(text) if "swelter" in words[:2]):
            command, arguments = typer.main.get_command(app), words[words.index("swelter") + 1 :]
            while arguments and arguments[0] in getattr(command, "commands", ()):
                command = command.commands[arguments.pop(0)]
            assert not command.make_context("swelter", arguments).args


def world(years, sites):
    ((lat, lon),) = [(site["lat"], site["lon"]) for site in sites.values()]
    domain = {"lat": [lat - 6, lat + 6], "lon": [lon - 9, lon + 9]}
    return {"years": years, "domain": domain, "sites": sites}


@pytest.fixture(scope="module")
def studied(module_workdir):
    """The study that the manual shows and a forecast, each with data and run once."""
    ((_, shown),) = blocks(ROOT / "docs" / "study.md", "yaml")
    study = parse(shown, "study.md")
    climate = Synthetic(**world("1960-2011", study["sites"]))
    data = climate.read(Request(variables=("g500", "psl", "tasmax", "pr", "co2")))
    Path("data").mkdir()
    data[["g500", "psl"]].to_netcdf("data/ncep_all.nc")
    station = data[["tasmax", "pr"]].squeeze(drop=True).rename(tasmax="tmax", pr="precip")
    station.to_dataframe().rename_axis("date").to_csv("data/cordoba.csv")
    co2 = {"use": "synthetic", "years": "1958-2011"}
    study = merge(study, QUICK | {"data": {"noaa": co2}})
    assert parse_study(merge(study, {"variants": None, "controls": None}), "study.md")
    study = merge(study, {"controls": None, "variants": {"no-land": None}})
    Path("study.yaml").write_text(as_text(study))
    swelter_flows.run("study.yaml")

    forecast = {
        "name": "pacific",
        "kind": "forecast",
        "data": {"w": {"use": "synthetic", **world("1980-2012", {"west": {"lat": 40, "lon": 0}})}},
        "years": {"train": "1980-2004", "validation": "2005-2008", "test": "2009-2012"},
        "leads": [1, 2],
        "response": {"data": "w"},
        "forecasters": ["ridge"],
        "tuning": {"trials": 1},
    }
    Path("forecast.yaml").write_text(as_text(forecast))
    swelter_flows.run("forecast.yaml")
    return {"tasmax": data["tasmax"].squeeze(drop=True)}


def stand_in_for_providers(path):
    """Point what `init` wrote at the synthetic climate. tests/providers does the downloading."""
    study = read_document(path)
    source = {"use": "synthetic", **world("1960-2026", study["sites"])}
    study["data"] = dict.fromkeys(study["data"], source)
    path.write_text(
        as_text(
            merge(study, QUICK | {"circulation": {"domain": None}, "controls": None, "sweep": None})
        )
    )


@each_page("console", "python")
def test_commands_and_python_run(page, studied, monkeypatch, request):
    request.addfinalizer(lambda: mlflow.set_tracking_uri(None))  # a page sets it
    names = dict(studied)
    for language, text in blocks(page, "console", "python", "yaml"):
        if language == "yaml":
            if named := re.match(r" *# ([\w-]+\.yaml)\n", text):
                study = parse(textwrap.dedent(text), named[1])
                quick = QUICK if study["kind"] == "attribution" else {}
                Path(named[1]).write_text(as_text(merge(study, quick)))
            continue
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            continue
        for program, *arguments in commands(text):
            if [program, *arguments[:2]] == ["pip", "install", "-e"]:
                install(Path(arguments[2]), monkeypatch)
                continue
            assert program == "swelter"
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            if arguments[0] == "init":
                stand_in_for_providers(Path(arguments[1]))
