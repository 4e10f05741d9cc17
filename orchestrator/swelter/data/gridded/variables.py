"""Which variables of the vocabulary a gridded file holds, and where in it they are."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import xarray as xr

from swelter.data.gridded.axes import labels, member_axis, pressure_axis, with_coordinates
from swelter.data.gridded.ecmwf import daily_statistic, may_cover_one_hour
from swelter.data.gridded.time import TimeAxis, time_axis
from swelter.data.messages import OptionNeededError, file_name, listed
from swelter.data.vocabulary import Meaning, Variable, common_meaning, pressure_level
from swelter.errors import DataError


@dataclass(frozen=True)
class GriddedField:
    """One variable at one level in one file. Nothing has been read yet."""

    name: str
    path: Path
    array: xr.DataArray
    """The whole of the file's variable."""
    time: TimeAxis
    units: str | None
    running_total: bool = False
    may_cover_one_hour: bool = False
    level: Mapping[Hashable, int] = field(default_factory=dict)
    """The position on the vertical axis, if there is one."""

    @property
    def origin(self) -> str:
        """The variable and its file, for messages."""
        return f"{self.array.name} in {file_name(self.path)}"


def fields_of(
    dataset: xr.Dataset,
    path: Path,
    variables: Mapping[str, Variable],
    meanings: Mapping[str, Meaning],
) -> list[GriddedField]:
    """Name a file's variables: as the study says, or else the provider, or else common usage."""
    _refuse_ragged(dataset, path)
    dataset = with_coordinates(dataset)
    fields: dict[str, GriddedField] = {}
    for word, array in dataset.data_vars.items():
        if str(word).endswith(("_bnds", "_bounds")) or array.dtype.kind not in "fiu":
            continue
        time = time_axis(dataset, word)
        if time is None or not (time.dims or array.ndim >= 2 or "GRIB_gridType" in array.attrs):
            continue
        meaning = meanings.get(str(word)) or _common_meaning(dataset, str(word), path)
        units = str(array.attrs.get("units", "")).strip() or meaning.units
        running_total = bool(array.attrs.get("running_total", meaning.running_total))
        brief = may_cover_one_hour(dataset, str(word), path, time)
        whole = GriddedField(str(word), path, array, time, units, running_total, brief)
        stated = [n for n in variables if _spelt(variables[n].name or n, dataset) == word]
        for name in stated:
            fields |= {part.name: part for part in _as_stated(whole, name, variables[name])}
        # What the study calls tasmax is not tas as well, but its other levels keep their names.
        if stated and pressure_axis(array) is None:
            continue
        for part in _as_meant(whole, meaning.name):
            variable = variables.get(part.name)
            if variable and variable.name and not stated and word not in variables:
                fields.setdefault(str(word), whole)  # the study gives its usual name to another
            if variable and (variable.name or part.name in fields):
                continue
            if part.name not in fields or word == part.name:
                fields[part.name] = _overruled(part, variable) if variable else part
    return list(fields.values())


def _refuse_ragged(dataset: xr.Dataset, path: Path) -> None:
    for axis in dataset.variables.values():
        counted = axis.size if "sample_dimension" in axis.attrs else 0
        if max(counted, dataset.sizes.get(axis.attrs.get("instance_dimension"), 0)) > 1:
            raise DataError(
                f"{file_name(path)} holds its stations one after another (a ragged array).",
                "Save them on (time, station), or as a table with a column of stations.",
            )


def _spelt(word: str, dataset: xr.Dataset) -> Hashable | None:
    """Return the file's own spelling of a name, whose letter case may differ."""
    alike = (name for name in dataset.data_vars if str(name).casefold() == word.casefold())
    return word if word in dataset.data_vars else next(alike, None)


def _common_meaning(dataset: xr.Dataset, word: str, path: Path) -> Meaning:
    standard_name = str(dataset[word].attrs.get("standard_name", ""))
    meaning = common_meaning(word) or common_meaning(standard_name) or Meaning(word)
    statistic = daily_statistic(dataset, word, path) if meaning.name == "tas" else None
    return Meaning(f"tas{statistic}") if statistic in ("max", "min") else meaning


def _as_meant(whole: GriddedField, name: str) -> Iterator[GriddedField]:
    dim, levels = pressure_axis(whole.array) or (None, np.array([]))
    by_level = name in ("g", "t")
    on_levels = dim is not None or whole.array.attrs.get("GRIB_typeOfLevel") == "isobaricInhPa"
    if not len(levels) or not (by_level or (on_levels and name == whole.name)):
        # Geopotential with no level may be any level, or the ground: it keeps the file's name.
        yield whole if by_level else replace(whole, name=name)
        return
    for position, level in enumerate(levels):
        yield replace(whole, name=f"{name}{level:g}", level={dim: position} if dim else {})


def _as_stated(whole: GriddedField, name: str, variable: Variable) -> Iterator[GriddedField]:
    """Yield the field that the study describes, unless this file holds only other levels."""
    named = _overruled(replace(whole, name=name), variable)
    level = pressure_level(name) if variable.level is None else variable.level
    axes = [pressure_axis(whole.array)]
    if axes[0] is None and variable.level is not None:
        others = [dim for dim in whole.array.dims if dim not in whole.time.dims]
        dims = others if len(others) == 1 else others[:-2]
        axes = [(dim, whole.array[dim].values) for dim in dims] or axes
    if level is None or axes[0] is None:
        yield named
        return
    dim, levels = axes[0]
    for position in np.flatnonzero(np.isclose(levels, level)):
        yield replace(named, level={dim: int(position)} if dim else {})


def _overruled(part: GriddedField, variable: Variable) -> GriddedField:
    running_total = part.running_total if variable.running_total is None else variable.running_total
    return replace(part, units=variable.units or part.units, running_total=running_total)


def member_of(part: GriddedField, member: str | None) -> dict[Hashable, int] | None:
    """Return the position of the chosen ensemble member, or None if the file holds others."""
    axis = member_axis(part.array)
    if axis is None:
        return {}
    members = labels(axis)
    if member is None and len(members) > 1:
        raise OptionNeededError(
            f"{part.origin} has {len(members)} ensemble members ({listed(members, most=10)}), and "
            "their mean would have no extremes.",
            f"Choose one, as in `member: {members[0]}`.",
            {"member": members[0]},
        )
    if member is not None and member not in members:
        return None
    return dict.fromkeys(axis.dims, members.index(member) if member is not None else 0)
