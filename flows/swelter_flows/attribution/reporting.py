"""The stage that draws the report. It stands alone, so that editing a figure retrains nothing."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from swelter.attribution.explain.agreement import write_robustness
from swelter.attribution.report import write_report
from swelter.attribution.report.pages import estimates_of
from swelter.results import Results
from swelter.tables import join_tables
from swelter_flows.compute.workers import compute_each
from swelter_flows.engine.stages import Stored, stage

DAILY_TABLES = ("days.csv", "degrees.csv")
MAX_KEPT_BYTES = 8_000_000


@stage("report", "Drawing the report")
def report(out: Path, cases: Sequence[Stored], texts: Mapping[str, str]) -> None:
    """Join the cases' results, judge the claims over them, and draw the report."""
    join_tables([each.path for each in cases], out)
    for each in cases:
        shutil.copytree(each / "shap", out / "shap", dirs_exist_ok=True, copy_function=shutil.copy)
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")
    write_robustness(Results(out))
    estimates_of(Results(out)).write_tables()
    write_report(out, compute_each)
    shutil.rmtree(out / "shap")  # the cases hold these, and they are large
    for name in _large_tables(cases):
        (out / name).unlink()


def join_large_tables(cases: Sequence[Stored], folder: Path) -> list[Path]:
    """Write the tables that `report` does not keep, as the cases hold their rows already."""
    for name, paths in (large := _large_tables(cases)).items():
        parts = (pd.read_csv(path, dtype=str, na_filter=False) for path in paths)  # text is quick
        pd.concat(parts).to_csv(folder / name, index=False, lineterminator="\n")
    return [folder / name for name in large]


def _large_tables(cases: Sequence[Stored]) -> dict[str, list[Path]]:
    tables = {name: [c / name for c in cases if (c / name).exists()] for name in DAILY_TABLES}
    return {
        name: paths
        for name, paths in tables.items()
        if sum(path.stat().st_size for path in paths) > MAX_KEPT_BYTES
    }


@stage("report", "Drawing the report")
def grid_report(out: Path, cases: Sequence[Stored], texts: Mapping[str, str]) -> None:
    """Join the results of a grid's variants, and draw their maps."""
    join_tables([each / "results" for each in cases], out)
    for path in (path for each in cases for path in (each / "results").glob("*.nc")):
        shutil.copyfile(path, out / path.name)
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")
    estimates_of(Results(out)).write_tables()
    write_report(out, compute_each)
