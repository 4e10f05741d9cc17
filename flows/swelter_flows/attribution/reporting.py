"""The stage that draws the report. It stands alone, so that editing a figure retrains nothing."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from swelter.attribution.explain.agreement import write_robustness
from swelter.attribution.report import write_report
from swelter.attribution.report.pages import estimates_of
from swelter.results import Results
from swelter.tables import join_tables
from swelter_flows.compute.workers import compute_each
from swelter_flows.engine.stages import Stored, stage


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
