"""The stage that adds a sweep's results for a kind of study whose own report leaves them out."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from swelter.kinds import kind_named
from swelter.report.page import write_page
from swelter.results import Case, Results
from swelter.sweep.estimates import Estimates
from swelter.sweep.report import with_variants
from swelter_flows.engine.stages import Stored, stage


@stage("report", "Drawing the sweep")
def add_sweep(out: Path, report: Stored, metrics: Mapping[Case, Mapping[str, Any]]) -> None:
    """Copy a report, and add the sweep of its kind's quantities or else of the runs' metrics."""
    shutil.copytree(report.path, out, dirs_exist_ok=True, copy_function=shutil.copyfile)
    results = Results(out)
    kind = kind_named(results.kind)
    scores = {  # a metric with steps is a curve, and no result
        case: {name: value for name, value in of_case.items() if not isinstance(value, Sequence)}
        for case, of_case in metrics.items()
    }
    estimates = kind.estimates(results) or Estimates.of_scores(results, kind.place, scores)
    estimates.write_tables()
    write_page(with_variants(kind.page(results), estimates, places=[]), results.report)
