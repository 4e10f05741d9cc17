"""Formatting any result table for a page, without knowing what its columns hold."""

import math

import pandas as pd

from swelter.report.page import MISSING, Table, number
from swelter.results import PLACES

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


def as_table(rows: pd.DataFrame, caption: str) -> Table:
    """Return one case's rows of a result table, without the columns that say nothing."""
    rows = rows.drop(columns=[*PLACES, "variant"], errors="ignore").dropna(axis=1, how="all")
    floats = {name: rows[name].map(formatted) for name in rows.select_dtypes("floating")}
    words = tuple(map(_heading, rows.select_dtypes(exclude="number")))
    return Table(rows.assign(**floats).rename(columns=_heading), caption, labels=0, prose=words)


def _heading(column: object) -> str:
    return str(column).replace("_", " ")  # so that it can wrap
