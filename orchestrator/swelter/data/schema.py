"""The structure that every source's Dataset must have."""

from typing import Any

import pandera.xarray as pa
import xarray as xr
from pandera.config import ValidationDepth, config_context

from swelter.data.units import linear_map
from swelter.data.vocabulary import quantity

LAYOUTS = (("time", "lat", "lon"), ("time",), ("time", "site"))
CALENDARS = ("standard", "noleap", "360_day")


def _ascending(axis: xr.DataArray) -> bool:
    return bool(axis.size and (axis.values[1:] > axis.values[:-1]).all())


def _midnights(axis: xr.DataArray) -> bool:
    return axis.dtype.kind == "M" and bool((axis.values == axis.values.astype("M8[D]")).all())


def _axis(*rules: tuple[Any, str]) -> pa.Coordinate:
    return pa.Coordinate(checks=[pa.Check(rule, error=words) for rule, words in rules])


_AXES = {
    "time": _axis(
        (_midnights, "time must hold dates, each at midnight"),
        (_ascending, "time must ascend, with no duplicate dates"),
    ),
    "lat": _axis(
        (_ascending, "lat must ascend"),
        (lambda lat: bool((abs(lat) <= 90.001).all()), "lat must be within -90 to 90"),
    ),
    "lon": _axis((_ascending, "lon must ascend")),
    "site": _axis((lambda site: site.to_index().is_unique, "sites must be distinct")),
}


def structural_fault(array: xr.DataArray) -> str | None:
    """Say how a source's variable breaks the contract, if it does. No value is read."""
    known = quantity(str(array.name))

    def in_units(array: xr.DataArray) -> bool:
        units = array.attrs.get("units")
        if not isinstance(units, str):
            return False
        return known is None or linear_map(units, known.units) == (1, 0)

    layouts = " or ".join(f"({', '.join(dims)})" for dims in LAYOUTS)
    units = f"must be {known.units}, not {array.attrs.get('units')!r}" if known else "is missing"
    schema = pa.DataArraySchema(
        nullable=True,
        coords={dim: _AXES[dim] for dim in map(str, array.dims) if dim in _AXES},
        checks=[
            pa.Check(lambda a: a.dims in LAYOUTS, error=f"it lies on {array.dims}, not {layouts}"),
            pa.Check(lambda a: a.dtype.kind in "fiu", error="it must hold numbers"),
            pa.Check(in_units, error=f"its attribute units {units}"),
        ],
    )
    try:
        # Otherwise pandera skips every check of a dask array, those of its coordinates too.
        with config_context(validation_depth=ValidationDepth.SCHEMA_AND_DATA):
            schema.validate(array, inplace=True)
    except pa.errors.SchemaError as error:
        return str(getattr(error.check, "error", None) or error)
    return None
