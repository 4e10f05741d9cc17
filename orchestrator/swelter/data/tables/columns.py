"""The dated columns of a table, and those of a table that someone made by hand."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swelter.data.messages import file_name, listed
from swelter.data.sources import TableSource
from swelter.data.stamps import Stamps, dates_from
from swelter.data.tables.dates import at_times, checked, looks_like_date, month_number, parse_dates
from swelter.data.tables.numbers import parse_numbers
from swelter.data.tables.text import DATE_NAMES, YEAR_NAMES, Cells, key, split_title
from swelter.data.vocabulary import Meaning, Variable, common_meaning, quantity
from swelter.errors import DataError

_MONTH_NAMES = ("month", "mon", "mo", "mm", "monat", "mes", "mois")
_DAY_NAMES = ("day", "dy", "dd", "tag", "día", "dia", "jour")
_TRACES = ("t", "tr", "trace", "ip")  # too little rain to measure


@dataclass(frozen=True)
class Column:
    """One variable in one table. Its numbers are read only if they are wanted."""

    name: str
    title: str
    """What the file calls it."""
    path: Path
    units: str | None
    stamps: Stamps
    lines: NDArray[np.int64]
    values: Callable[[], NDArray[np.float64]]
    sites: NDArray[np.object_] | None = None
    running_total: bool = False
    site_column: str | None = None
    """A column that would tell the rows of each date apart, if dates repeat and none was named."""

    @property
    def origin(self) -> str:
        """The column and its file, for messages."""
        return f"{self.title} in {file_name(self.path)}"


def columns_of(cells: Cells, path: Path, options: TableSource) -> Iterator[Column]:
    """Name a table's columns: as the study says, or else the provider, or else their titles."""
    variables, meanings, origin = options.variables, options.meanings, file_name(path)
    body, stamps, taken = _dated(cells, options, origin)
    sites = None
    if options.site_column:
        taken.append(_required(cells, options.site_column, "site_column", origin))
        sites = _sites(body[taken[-1]], origin)
    candidate = None if options.site_column else _site_candidate(cells, body, stamps, taken)
    stated = {name: cells.find(variable.name or name) for name, variable in variables.items()}
    given_away = {name for name in variables if variables[name].name or stated[name] is not None}
    titles = Counter(map(key, cells.header))
    for number, title in enumerate(cells.header):
        word, units = split_title(title)
        meaning = meanings.get(word) or common_meaning(word) or Meaning(word)
        units = units or cells.units[number] or meaning.units
        names = [name for name, found in stated.items() if found == number]
        if not names:
            if number in taken or not title or not _numeric(body[number]):
                continue
            # A name alone says too little: without units, tmax stays tmax.
            known = quantity(meaning.name) and (units or meaning.name in variables)
            choices = [meaning.name, word] if known else [word]
            names = [name for name in choices if name not in given_away][:1]
        twins = titles[key(title)]
        for name in names:
            variable = variables.get(name, Variable())
            running_total = variable.running_total
            yield Column(
                name=name,
                title=title,
                path=path,
                units=variable.units or units,
                stamps=stamps,
                lines=body.index.to_numpy(),
                values=partial(_values, body[number], name, options, f"{title} in {origin}", twins),
                sites=sites,
                running_total=meaning.running_total if running_total is None else running_total,
                site_column=candidate,
            )


def _site_candidate(
    cells: Cells, body: pd.DataFrame, stamps: Stamps, taken: list[int]
) -> str | None:
    repeats = int(np.unique(stamps, return_counts=True)[1].max())
    if repeats == 1:
        return None
    for number, title in enumerate(cells.header):
        few = number not in taken and body[number].nunique() <= 2 * repeats
        if few and pd.MultiIndex.from_arrays([stamps, body[number]]).is_unique:
            return title
    return None


def _numeric(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    return filled.empty or bool(filled.str.fullmatch(r"[-+\d.,eE ]*\d").any())


def _values(
    cells: pd.Series, name: str, options: TableSource, origin: str, twins: int
) -> NDArray[np.float64]:
    if twins > 1:
        raise DataError(
            f"{origin}: {twins} columns have this name.", "Rename or remove the others."
        )
    if name == "pr":
        traces = set(_TRACES) - {mark.casefold() for mark in options.missing}
        cells = cells.mask(cells.str.lower().isin(traces), "0")
    return parse_numbers(cells, options.decimal, options.missing, origin)


def _required(cells: Cells, name: str, option: str, origin: str) -> int:
    number = cells.find(name)
    if number is None:
        raise DataError(
            f"{origin} has no column {name!r}.",
            f"Set `{option}` to one of: {listed(cells.header)}.",
        )
    return number


def _sites(cells: pd.Series, origin: str) -> NDArray[np.object_]:
    unreadable = (cells == "") | cells.str.contains("\N{REPLACEMENT CHARACTER}")
    if unreadable.any():
        raise DataError(
            f"{origin}, line {unreadable.idxmax()}: the site is empty or not in UTF-8.",
            "Name the site on every row, and save the table as CSV UTF-8.",
        )
    # R1 and r1 are one site, under its commonest spelling.
    spellings = {key(name): name for name in cells.value_counts(ascending=True).index}
    return cells.map({name: spellings[key(name)] for name in cells.unique()}).to_numpy(object)


def _dated(
    cells: Cells, options: TableSource, origin: str
) -> tuple[pd.DataFrame, Stamps, list[int]]:
    """Return the rows above any footnotes, their times, and the columns that those came from."""
    first_row = cells.body.iloc[0]
    dated = [n for n, cell in enumerate(first_row) if looks_like_date(cell)]
    named = [n for n in map(cells.find, DATE_NAMES) if n is not None]
    year, month, day = (cells.find(*names) for names in (YEAR_NAMES, _MONTH_NAMES, _DAY_NAMES))
    if options.date_column:
        used = [_required(cells, options.date_column, "date_column", origin)]
    elif set(named) & set(dated):
        used = [next(n for n in named if n in dated)]
    elif year is not None and month is not None:
        used = [n for n in (year, month, day) if n is not None]
    elif len(dated) == 1 or named:
        used = dated[:1] if len(dated) == 1 else named[:1]
    elif year is not None and not dated:
        body = without_footnotes(cells.body, year)
        return body, dates_in_columns(body[[year]].assign(month="1"), origin), [year]
    else:
        raise DataError(
            f"{origin} has no single column of dates, nor columns `year` and `month`, among: "
            f"{listed(cells.header)}.",
            "Name it with `date_column`.",
        )
    body = without_footnotes(cells.body, used[0])
    if len(used) == 1:
        stamps = parse_dates(body[used[0]], options.day_first, origin)
    else:
        stamps = dates_in_columns(body[used], origin)
    clock = cells.find("hour", "time")
    if clock is not None and clock not in used and body[clock].nunique() > 1:
        parts = body[clock].str.extract(r"^(\d{1,2})(?::(\d\d))?(?::\d\d)?$").astype(float)
        if parts[0].notna().all():
            minutes = (parts[0] * 60 + parts[1].fillna(0)).to_numpy(np.int64)
            stamps, used = at_times(stamps, 60 * minutes), [*used, clock]
    return body, stamps, used


def without_footnotes(body: pd.DataFrame, date: int) -> pd.DataFrame:
    """Drop the last rows, such as ``Total`` or ``Source: ...``, that do not begin a date."""
    end = len(body)
    while end > 1 and len(body) - end < 20:
        cell = body[date].iloc[end - 1]
        has_values = (body.iloc[end - 1] != "").sum() > 1
        if looks_like_date(cell) or (cell[:1].isdigit() and has_values):
            break
        end -= 1
    return body.iloc[:end]


def dates_in_columns(parts: pd.DataFrame, origin: str) -> Stamps:
    """Read columns of text that hold the year, the month and, unless monthly, the day."""
    year, month, *day = (parts[column] for column in parts)
    numbers = [pd.to_numeric(part, errors="coerce") for part in (year, *day)]
    years, *days = (part.where((part % 1 == 0) & (part.abs() < 1e4), 0) for part in numbers)
    months = month.map({word: month_number(word) for word in month.unique()})
    stamps = dates_from(years, months, days[0] if days else 1)
    return checked(stamps, year.str.cat([month, *day], sep="-"), origin)
