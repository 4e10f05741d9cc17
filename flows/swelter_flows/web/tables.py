"""A version's results as tables, in the words and units of its report."""

import dataclasses
import math
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd

from swelter.errors import RegistryError
from swelter.kinds import kind_named
from swelter.report.page import MISSING, Table, number
from swelter.results import Results
from swelter.sweep.estimates import BOUNDS, Estimates
from swelter.tables import write_tables
from swelter.versions import Version

DIGITS = 3


def formatted(value: float | None) -> str:
    """Return a number with three digits, all those before its point, or a dash if it is missing."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return number(value).replace("inf", "\N{INFINITY}")
    whole = len(str(int(abs(value))).lstrip("0"))
    text = number(value, 0 if value == int(value) else max(DIGITS - whole, 0))
    return text if whole > 4 else text.replace(",", "")  # it may be a year


def result_tables(version: Version, folder: Path) -> list[Table]:
    """Return a version's estimates and its kind's further tables, given its run's results."""
    kind, run = kind_named(version.kind), Results(folder)
    stored = {name: run.table(name) for name in run.tables}
    with tempfile.TemporaryDirectory() as scratch:
        results = run
        with suppress(RegistryError):  # a kind may refuse to compare what it can still show
            # A region's forecasters share one run, of which this is one's part.
            if (part := kind.tables_to_compare(version.name, stored)) is not stored:
                write_tables(part, Path(scratch))
                if (folder / "shap").exists():
                    Path(scratch, "shap").symlink_to(folder / "shap")
                results = Results(Path(scratch))
        estimates = kind.estimates(results)
    main = _estimates_table(estimates) if estimates else _scores_table(version)
    return [main, *map(_with_one_label, kind.report_tables(version.name, run))]


def _with_one_label(table: Table) -> Table:
    """Join the columns that name a row, as only the first stays in view on a phone."""
    labels = table.rows.iloc[:, : table.labels].astype(str)
    joined = labels.agg(", ".join, axis="columns").rename(", ".join(labels))
    rows = pd.concat([joined, table.rows.iloc[:, table.labels :]], axis="columns")
    return dataclasses.replace(table, rows=rows, labels=1)


def _estimates_table(estimates: Estimates) -> Table:
    rows = []
    for name, value, low, high in estimates.table[["quantity", *BOUNDS]].itertuples(index=False):
        if quantity := estimates.quantities.get(name):
            label = quantity.label.removeprefix("the ")
            interval = None if pd.isna(low) else quantity.span(low, high)
            rows.append((label[:1].upper() + label[1:], quantity.with_units(value), interval))
    table = pd.DataFrame(rows, columns=["Quantity", "Estimate", "Interval"])
    return Table(table.dropna(axis=1, how="all"), "The main estimates, as the report gives them.")


def _scores_table(version: Version) -> Table:
    label = kind_named(version.kind).score_label
    rows = [(label(name), formatted(value)) for name, value in version.scores.items()]
    return Table(pd.DataFrame(rows, columns=["Score", "Value"]), "The scores in the registry.")
