"""The one reader of tables: station records, regional series and CO2."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from swelter.data.daily import ABSENT, DailyPlan, Sampling, plan_days
from swelter.data.messages import file_name, file_names, require_variables
from swelter.data.sources import TableSource
from swelter.data.stamps import first_repeat, resolves_extremes
from swelter.data.tables.columns import Column, columns_of
from swelter.data.tables.providers import layout_of
from swelter.data.tables.text import key, read_cells, read_text
from swelter.data.units import conversion, require_one_measure
from swelter.errors import DataError

MAX_SITE_DAYS = 2**27
"""A variable may have this many days times sites: 100 years of 3,600 stations."""

Contents = Mapping[str, Sequence[Column]]


def open_table(path: Path, options: TableSource) -> list[Column]:
    """Return a file's columns under their names in the vocabulary."""
    text = read_text(path)
    layout = layout_of(text)
    if layout is None:
        return list(columns_of(read_cells(text, file_name(path)), path, options))
    columns = list(layout[1](text, path, options))
    renamed = [
        replace(column, name=name, units=variable.units or column.units)
        for name, variable in options.variables.items()
        for column in columns
        if key(variable.name or name) in (key(column.title), column.name)
    ]
    return [*renamed, *(column for column in columns if column.name not in options.variables)]


def contents_of(columns: Iterable[Column]) -> Contents:
    """Gather the columns of many files by name. Hourly temperature gives daily extremes too."""
    contents: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        contents[column.name].append(column)
    if "tas" in contents and all(resolves_extremes(np.unique(c.stamps)) for c in contents["tas"]):
        for name in ("tasmax", "tasmin"):
            contents.setdefault(name, [replace(column, name=name) for column in contents["tas"]])
    return dict(contents)


def read_table(contents: Contents, names: Sequence[str], by_site: bool = False) -> xr.Dataset:
    """Return some variables, or all, on ``(time)``; on ``(time, site)`` if there are several sites.

    ``by_site`` keeps the dimension for a single site too.
    """
    paths = tuple(column.path for columns in contents.values() for column in columns)
    origin = file_names(paths)
    require_variables(names, contents, origin)
    series = {name: _by_site(contents[name]) for name in names or contents}
    sites = sorted({site for one in series.values() for site in one})
    if len(sites) > 1 and "" in sites:
        raise DataError(
            f"{origin}: only some of these files name their station.",
            "Give the others their own entry under `data`.",
        )
    days = reduce(np.union1d, (plan.days for one in series.values() for plan, _ in one.values()))
    if len(days) * len(sites) > MAX_SITE_DAYS:
        raise DataError(
            f"{origin} has {len(sites)} sites over {len(days)} days, more than the {MAX_SITE_DAYS} "
            "values that a table may give.",
            "Check `site_column`, or keep fewer sites.",
        )
    dataset = xr.Dataset(coords={"time": days.astype("datetime64[s]"), "site": sites})
    for name, one in series.items():
        values = np.full((len(days), len(sites)), np.nan, np.float32)
        for site, (plan, daily) in one.items():
            values[np.searchsorted(days, plan.days), sites.index(site)] = daily
        first = contents[name][0]
        attrs = {
            "units": conversion(name, first.units, first.origin).units,
            "spacing": plan.spacing,
        }
        dataset[name] = ("time", "site"), values, attrs
    if len(sites) == 1 and not by_site:
        dataset = dataset.squeeze("site", drop=True)
    dataset.encoding["files"] = paths
    return dataset


def _by_site(columns: Sequence[Column]) -> dict[str, tuple[DailyPlan, NDArray[np.float32]]]:
    """Join one variable's columns in time, and return each site's days and daily values."""
    first = columns[0]
    lines = [conversion(column.name, column.units, column.origin) for column in columns]
    require_one_measure(list(zip(columns, lines, strict=True)))
    values = np.concatenate([line(c.values()) for line, c in zip(lines, columns, strict=True)])
    stamps = np.concatenate([column.stamps for column in columns])
    sites = np.concatenate(
        [np.full(len(c.stamps), "") if c.sites is None else c.sites for c in columns]
    )
    sampling = Sampling(first.name, lines[0].amount, first.running_total, first.name == "pr")
    origin = f"{first.title} in {file_names(column.path for column in columns)}"
    daily = {}
    for site, rows in pd.Series(sites).groupby(sites).indices.items():
        if repeat := first_repeat(stamps[rows]):
            raise _duplicate(columns, rows[list(repeat)], stamps[rows[repeat[0]]])
        plan = plan_days(stamps[rows], sampling, origin)
        steps = np.where(plan.rows == ABSENT, np.float32(np.nan), values[rows][plan.rows])
        daily[str(site)] = plan, plan.reduce(steps)
    return daily


def _duplicate(columns: Sequence[Column], rows: NDArray[np.intp], when: np.datetime64) -> DataError:
    holders = np.repeat(np.arange(len(columns)), [len(column.stamps) for column in columns])
    lines = np.concatenate([column.lines for column in columns])
    places = " and ".join(f"line {lines[row]} of {columns[holders[row]].origin}" for row in rows)
    remedy = "Keep one row for each date."
    if sites := columns[0].site_column:
        remedy = f"If the table holds several sites, add `site_column: {sites}` to the source."
    return DataError(
        f"duplicate dates: {str(when).removesuffix('T00:00:00')} is on {places}.", f"{remedy}"
    )
