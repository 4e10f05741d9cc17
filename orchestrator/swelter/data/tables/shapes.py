"""Wide and long tables, brought to a row for each time and a column for each variable."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from swelter.data.messages import listed
from swelter.data.options import TableOptions
from swelter.data.tables.dates import MONTHS, looks_like_date, month_number
from swelter.data.tables.header import YEAR, YEAR_NAMES, key
from swelter.data.tables.numbers import holds_numbers
from swelter.data.tables.text import Cells
from swelter.data.tables.times import MONTH_NAMES, without_footnotes
from swelter.errors import DataError

_VALUE_NAMES = ("value", "data value", "val", "wert", "valor", "valeur")
_ELEMENT_NAMES = ("parameter", "variable", "element", "datatype", "param", "elementid", "indicator")
MAX_ELEMENTS = 200


def tidied(cells: Cells, options: TableOptions, origin: str) -> list[Cells]:
    """Return a table itself or, if it is wide or long, an ordinary one for each variable."""
    stated = [variable.name or name for name, variable in options.variables.items()]
    if any(cells.find(name) is not None for name in stated):
        return [cells]
    unstacked = _unstacked(cells, origin)
    if parts := _by_element(unstacked or cells, stated, options.value_column, origin):
        return parts
    if unstacked and len(stated) == 1:  # nothing in a wide table says what its numbers are
        return [replace(unstacked, header=[*unstacked.header[:-1], stated[0]])]
    return [unstacked or cells]


def _unstacked(cells: Cells, origin: str) -> Cells | None:
    """Give a row to each value of a table that has a column for each month, or for each day."""
    year, titles = cells.find(*YEAR_NAMES), list(enumerate(map(key, cells.header)))
    months = {n: month_number(title) for n, title in titles if title.rstrip(".").isalpha()}
    months = {n: month for n, month in months.items() if month}
    numbered = {
        n: int(match[2])
        for n, title in titles
        if (match := re.fullmatch(r"(d|day|value|v)? ?(\d\d?)", title))
    }
    if year is None:
        undated = not any(map(looks_like_date, cells.body.iloc[0]))
        if undated and max(len(months), sum(bool(re.fullmatch(YEAR, t)) for _, t in titles)) >= 10:
            raise DataError(
                f"{origin} is a wide table, with a column for each month or year and none `year`.",
                "Give it a row for each day, or name its column of years `year`.",
            )
        return None
    has_month = cells.find(*MONTH_NAMES) is not None
    if sorted(months.values()) == list(range(1, 13)) and not has_month:
        first, *later = months.values()
        if first != 1 and later == [(first + n) % 12 + 1 for n in range(11)]:
            raise DataError(
                f"{origin} is a wide table whose years begin in {MONTHS[first - 1].title()}, and "
                "does not say whether they are named by their start or their end.",
                "Give it calendar years, or a row for each date.",
            )
        role, spread = "month", {n: MONTHS[month - 1] for n, month in months.items()}
    elif (
        sorted(numbered.values()) == list(range(1, 32)) and has_month and cells.find("day") is None
    ):
        role, spread = "day", {n: str(day) for n, day in numbered.items()}
    else:
        return None
    body = without_footnotes(cells.body, year)
    kept = [n for n in range(len(titles)) if n not in spread]
    rows = body.iloc[np.repeat(np.arange(len(body)), len(spread)), kept]
    rows = rows.set_axis(range(len(kept)), axis=1)
    rows[len(kept)] = pd.array(np.tile(list(spread.values()), len(body)), dtype=str)
    rows[len(kept) + 1] = pd.array(body[list(spread)].to_numpy().ravel(), dtype=str)
    header = [*(cells.header[n] for n in kept), role, "value"]
    return Cells(rows, header, [""] * len(header), values=len(header) - 1)


def _by_element(
    cells: Cells, stated: list[str], value_column: str | None, origin: str
) -> list[Cells]:
    """Split a table in which one column names the variable and another holds its value."""
    body, wanted = cells.body, set(map(key, stated))
    few = [n for n in body if body[n].nunique() <= MAX_ELEMENTS] if wanted else []
    naming = (n for n in few if wanted & set(map(key, body[n].unique())))
    element, value = next(naming, None), cells.find(*_VALUE_NAMES)
    if value_column:
        value = cells.required(value_column, "value_column", origin)
    if element is None:
        element = cells.find(*_ELEMENT_NAMES)
    elif value is None:
        numeric = (cells.header[n] for n in body if holds_numbers(body[n]))
        raise DataError(
            f"{origin} is a long table, whose column {cells.header[element]} names the "
            "variable, but it has no column `value`.",
            f"Name the column of values with `value_column`: one of {listed(numeric)}.",
        )
    if value is None or element is None or body[element].nunique() > MAX_ELEMENTS:
        return []
    unit, parts = cells.find("unit", "units"), []
    spellings = {name: key(name) for name in body[element].unique()}
    for name, rows in body.groupby(body[element].map(spellings).to_numpy(), sort=False):
        if name and holds_numbers(rows[value]):
            header, units = list(cells.header), list(cells.units)
            header[value] = rows[element].iloc[0]
            if unit is not None:
                units[value] = " and ".join(filter(None, rows[unit].unique()))
            parts.append(Cells(rows, header, units, values=value))
    return parts
