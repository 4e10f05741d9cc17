"""The stage that combines the variants and draws the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from swelter.extremes.study import ExtremesStudy
from swelter.extremes.synthesis import synthesise
from swelter.results import Results
from swelter.tables import join_tables, write_tables
from swelter_flows.compute.workers import compute_each
from swelter_flows.engine.stages import Stored, stage


@stage("report", "Drawing the report")
def report(
    out: Path,
    cases: Sequence[Stored],
    studies: Mapping[str, ExtremesStudy],
    texts: Mapping[str, str],
) -> None:
    """Join the cases' tables, add their synthesis, and draw the report."""
    from swelter.extremes.report.pages import report_page
    from swelter.report.page import write_page

    join_tables([each / "tables" for each in cases], out)
    results = Results(out)
    tables = {name: results.table(name) for name in ("fits", "extremes", "parameters")}
    write_tables({"synthesis": synthesise(studies, tables)}, out)
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")
    write_page(report_page(results), out / "report.html", compute_each)
