"""A data file as swelter understands it, without a study and without being told the provider."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.calendar import calendar_days, calendar_of
from swelter.data.archives import unpacked
from swelter.data.formats import GRIDDED_FORMATS, format_of
from swelter.data.gridded.axes import member_axis
from swelter.data.gridded.reader import read_gridded
from swelter.data.gridded.subset import describe_grid
from swelter.data.messages import listed
from swelter.data.plausibility import plausible
from swelter.data.request import Request
from swelter.data.sources import GriddedSource, TableSource
from swelter.data.tables.providers import layout_of
from swelter.data.tables.reader import read_table
from swelter.data.tables.text import read_text
from swelter.data.vocabulary import common_meaning, quantity
from swelter.errors import DataError


@dataclass(frozen=True)
class Summary:
    """One variable, after conversion to the vocabulary and to days."""

    name: str
    units: str
    name_in_file: str
    units_in_file: str | None
    first: date
    last: date
    spacing: str
    """That of the file: ``hourly``, ``6-hourly``, ``daily``, ``monthly`` and so on."""
    calendar: str
    steps: int
    """The days (or months) that the file has."""
    absent: int
    """The days between the first and the last that a daily or finer file lacks."""
    grid: str
    missing: float
    """The share, from 0 to 1, of values that are missing on the days that the file has."""
    least: float
    greatest: float


@dataclass(frozen=True)
class Inspection:
    """What a file holds."""

    path: Path
    format: str
    variables: dict[str, Summary]
    notes: list[str]
    """What a study would refuse, or must say, to read it."""


def inspect_file(path: Path | str) -> Inspection:
    """Read a gridded file or a table whole, in bounded memory, and summarise each variable."""
    path = Path(path).absolute()
    members = list(unpacked([path]))
    kinds = [format_of(member) for member in members]
    notes: list[str] = []
    variables: dict[str, Summary] = {}
    with ExitStack() as open_files:
        if set(kinds) & set(GRIDDED_FORMATS):
            readers = list(_gridded(path, notes, open_files))
        else:
            layouts = (layout_of(read_text(member)) for member in members)
            kinds = [f"{layout[0]} table" if layout else "table" for layout in layouts]
            readers = list(_tables(path, notes))
        for title, units, read in readers:
            try:
                dataset = read()
            except DataError as error:
                notes.append(str(error))
                continue
            summary = _summary(dataset, title, units, path.name, notes)
            variables[summary.name] = summary
    if not variables:
        raise DataError(notes[-1])
    packing = f" in a {format_of(path)}" if members != [path] else ""
    return Inspection(path, listed(kinds) + packing, variables, list(dict.fromkeys(notes)))


Readers = Iterator[tuple[str, str | None, Callable[[], xr.Dataset]]]


def _gridded(path: Path, notes: list[str], open_files: ExitStack) -> Readers:
    contents = GriddedSource(path=(path,)).contents(Request(), open_files)
    for name, (first, *_) in contents.items():
        axis, member = member_axis(first.array), None
        if axis is not None and axis.size > 1:
            member = str(axis.values[0])
            notes.append(
                f"There are {axis.size} ensemble members. This is member {member}; "
                "a study chooses one with `member`."
            )
        title = str(first.array.name)
        if name == title and getattr(common_meaning(title), "name", "") in ("g", "t"):
            notes.append(
                f"{title} names no pressure level. If it has one, say so, as in "
                f"`variables: {{{getattr(common_meaning(title), 'name', '')}500: {title}}}`."
            )
        yield (
            title,
            first.units,
            partial(read_gridded, contents, Request(variables=(name,)), member),
        )


def _tables(path: Path, notes: list[str]) -> Readers:
    source = TableSource(path=(path,))
    contents = source.contents(Request())
    first = next(iter(contents.values()))[0]
    if first.sites is None and first.site_column:
        notes.append(f"Dates repeat for each {first.site_column}: a study sets `site_column`.")
        contents = source.model_copy(update={"site_column": first.site_column}).contents(Request())
    for name, columns in contents.items():
        meaning = common_meaning(name)
        if not columns[0].units and meaning and quantity(meaning.name):
            notes.append(
                f"{name} states no units. To use it as {meaning.name}, add "
                f"`variables: {{{meaning.name}: {{name: {name}, units: ...}}}}`."
            )
            # Summarise it as it stands, under a name that is outside the vocabulary.
            name = f"{name}?" if quantity(name) else name
            columns = [replace(column, name=name) for column in columns]
        yield columns[0].title, columns[0].units, partial(read_table, {name: columns}, ())


def _summary(
    dataset: xr.Dataset, title: str, units: str | None, origin: str, notes: list[str]
) -> Summary:
    (array,) = dataset.data_vars.values()
    figures = xr.Dataset(
        {
            "least": array.fillna(np.inf).min(skipna=False),
            "greatest": array.fillna(-np.inf).max(skipna=False),
            "missing": array.isnull().sum(),
        }
    ).compute()
    missing = float(figures["missing"]) / array.size
    least, greatest = (
        float(figures[end]) if missing < 1 else np.nan for end in ("least", "greatest")
    )
    known = quantity(str(array.name))
    if known and (least < known.low or greatest > known.high):
        try:
            plausible(array, origin).isnull().sum().compute()
        except DataError as error:
            notes.append(str(error))
    time, calendar = pd.DatetimeIndex(dataset.indexes["time"]), calendar_of(dataset)
    spacing = array.attrs["spacing"]
    by_day = spacing == "daily" or spacing.endswith(("hourly", "a day"))
    if not by_day and array.name != "co2":
        notes.append(f"These data are {spacing}, but a study needs a value for each day.")
    absent = len(calendar_days(time[0], time[-1], calendar).difference(time)) if by_day else 0
    if "lat" in array.dims:
        grid = describe_grid(array["lat"].values, array["lon"].values)
    else:
        grid = (
            f"sites {listed(array['site'].values, most=8)}" if "site" in array.dims else "one site"
        )
    return Summary(
        name=str(array.name),
        units=array.attrs["units"],
        name_in_file=title,
        units_in_file=units,
        first=time[0].date(),
        last=time[-1].date(),
        spacing=spacing,
        calendar=calendar,
        steps=len(time),
        absent=absent,
        grid=grid,
        missing=missing,
        least=least,
        greatest=greatest,
    )
