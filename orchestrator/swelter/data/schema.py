"""What every source's Dataset must be: its structure by pandera, its values by their extremes."""

from functools import partial
from typing import Any

import numpy as np
import pandera.xarray as pa
import xarray as xr
from numpy.typing import NDArray
from pandera.config import ValidationDepth, config_context

from swelter.data.units import extremes, linear_map
from swelter.data.vocabulary import GRAVITY, quantity
from swelter.errors import DataError

LAYOUTS = (("time", "lat", "lon"), ("time",), ("time", "site"))
CALENDARS = ("standard", "noleap", "360_day")

# The usual wrong labels, by true units: what the numbers were, and how to put them right.
_MISLABELS: dict[str, list[tuple[str, float, float]]] = {
    "degC": [
        ("degC, but labelled as kelvin", 1, 273.15),
        ("kelvin, but labelled as degC", 1, -273.15),
        ("degF, but labelled as degC", 5 / 9, -160 / 9),
        ("tenths of a degree (units: 0.1 degC)", 0.1, 0),
    ],
    "K": [
        ("degC, but labelled as kelvin", 1, 273.15),
        ("kelvin, but labelled as degC", 1, -273.15),
    ],
    "Pa": [("hPa, but labelled as Pa", 100, 0), ("Pa, but labelled as hPa", 0.01, 0)],
    "m2 s-2": [
        ("height in m, but labelled as geopotential", GRAVITY, 0),
        ("geopotential in m2 s-2, but labelled as height", 1 / GRAVITY, 0),
    ],
    "m3 m-3": [("percent", 0.01, 0)],
    "mm/day": [
        ("mm, but labelled as m", 1e-3, 0),
        ("mm/day, but labelled as a flux", 1 / 86400, 0),
    ],
    "ppm": [("a mole fraction (units: mol/mol)", 1e6, 0)],
}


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


def plausible(array: xr.DataArray, origin: str) -> xr.DataArray:
    """Refuse values that cannot be in their units: now, or as a lazy array's blocks are read."""
    name, days = str(array.name), array["time"].values
    if quantity(name) is None:
        return array
    if array.chunks is None:
        _check_block(array.values, name=name, days=days, origin=origin)
        return array
    check = partial(_check_lazy_block, name=name, days=days, origin=origin)
    return array.copy(data=array.data.map_blocks(check, meta=array.data._meta))


def _check_lazy_block(
    values: NDArray[Any], block_info: Any = None, *, name: str, days: NDArray[Any], origin: str
) -> NDArray[Any]:
    start, stop = block_info[0]["array-location"][0]
    _check_block(values, name=name, days=days[start:stop], origin=origin)
    return values


def _check_block(values: NDArray[Any], *, name: str, days: NDArray[Any], origin: str) -> None:
    known = quantity(name)
    least, most = extremes(values)
    if known is None or not (least < known.low or most > known.high):
        return
    outside = (values < known.low) | (values > known.high)
    first = np.unravel_index(outside.argmax(), values.shape)
    remedy = (
        "Correct that value, or mark it as missing. If the units are wrong, state the true ones "
        f"with `variables: {{{name}: {{name: ..., units: ...}}}}`."
    )
    if outside.sum() > 0.05 * np.isfinite(values).sum():
        for mistake, scale, offset in _MISLABELS[known.units]:
            if known.low <= least * scale + offset and most * scale + offset <= known.high:
                remedy = (
                    f"The numbers look like {mistake}. State their true units with "
                    f"`variables: {{{name}: {{name: ..., units: ...}}}}`."
                )
                break
    raise DataError(
        f"{origin}: {name} is {values[first]:.6g} {known.units} on "
        f"{days[first[0]].astype('datetime64[D]')}, but {known.long_name} lies between "
        f"{known.low:g} and {known.high:g} {known.units}. {remedy}"
    )
