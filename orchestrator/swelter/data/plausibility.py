"""Refusing values that cannot be in their units, and naming the likely mistake."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swelter.data.codes import extremes
from swelter.data.vocabulary import GRAVITY, Quantity, quantity
from swelter.errors import DataError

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
    raise DataError(
        f"{origin}: {name} is {values[first]:.6g} {known.units} on "
        f"{days[first[0]].astype('datetime64[D]')}, but {known.long_name} lies between "
        f"{known.low:g} and {known.high:g} {known.units}.",
        _remedy(name, known, values, outside),
    )


def _remedy(name: str, known: Quantity, values: NDArray[Any], outside: NDArray[np.bool_]) -> str:
    """Tell a code, which is one value far from the others, from wrong units, which move all."""
    odd, counts = np.unique(values[outside], return_counts=True)
    possible, count = values[np.isfinite(values) & ~outside], int(counts.sum())
    gap = np.abs(odd[:, None] - extremes(possible)).min() if possible.size else np.inf
    apart = gap > 0.03 * (known.high - known.low)
    # Where hours were averaged or cells interpolated, a code leaves some other values beside it.
    repeated = count > len(odd) and (2 * counts.max() > count or (possible.size and len(odd) <= 3))
    dry_code = known.statistic == "sum" and odd[-1] < 0 and len(odd) <= 3
    if dry_code or (repeated and (apart or len(odd) > 3)):
        zero = ", or under `zero` if it stands for no rain or a trace" if dry_code else ""
        return (
            "That looks like a code. List it, as the file writes it, under `missing` in the source "
            f"if it stands for no value{zero}."
        )
    if apart and possible.size and (len(odd) == 1 or count <= 0.05 * (count + possible.size)):
        return "Correct that value or, if it is a code, list it under `missing` in the source."
    least, most = extremes(values)
    for mistake, scale, offset in _MISLABELS[known.units]:
        if known.low <= least * scale + offset and most * scale + offset <= known.high:
            return (
                f"The numbers look like {mistake}. State their true units with "
                f"`variables: {{{name}: {{name: ..., units: ...}}}}`."
            )
    return f"Check its values and its units, and state the true ones under `variables.{name}`."
