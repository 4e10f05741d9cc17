"""The cells along one axis of a latitude-longitude grid, and their overlap with intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from swelter.climate.annual_cycle import Array
from swelter.climate.geometry import Area

TOLERANCE = 1e-4
"""Degrees within which two coordinates are the same; files hold them in single precision."""


@dataclass(frozen=True)
class Axis:
    """Cells in ascending order, in degrees, whatever their order and convention in the data.

    Longitudes are repeated every 360 degrees, so that any interval finds its cells in one run.
    """

    index: Array
    """Each cell's position in the data."""
    centre: Array
    low: Array
    high: Array
    is_latitude: bool

    @classmethod
    def of(cls, data: xr.Dataset, name: str) -> Self:
        """Return the ``lat`` or ``lon`` axis. A single row or column is taken to be of squares."""
        centre, index = _ascending(data[name].to_numpy(), name)
        steps = np.diff(centre)
        if data.sizes[name] == 1:
            across = np.abs(np.diff(data["lon" if name == "lat" else "lat"].to_numpy()))
            down = up = np.full(len(centre), across.min() if across.size else 0.0)
        else:
            # A step much longer than those beside it is a hole in the grid, not a wide cell.
            beside = np.fmax(np.r_[np.nan, steps[:-1]], np.r_[steps[1:], np.nan])
            steps = np.where(steps > 1.5 * beside, beside, steps)
            down, up = np.r_[steps[0], steps], np.r_[steps, steps[-1]]
        return cls(index, centre, centre - down / 2, centre + up / 2, name == "lat")

    @property
    def width(self) -> Array:
        """Each cell's size in degrees."""
        return self.high - self.low

    def shares(self, low: ArrayLike, high: ArrayLike) -> Array:
        """Return the share of each interval's area that each cell covers: ``(interval, cell)``."""
        start, end = np.reshape(low, (-1, 1)), np.reshape(high, (-1, 1))
        inner_start, inner_end = np.maximum(start, self.low), np.minimum(end, self.high)
        overlap = self._area(inner_end) - self._area(inner_start)
        touches = inner_end - inner_start > np.minimum(TOLERANCE, (end - start) / 4)
        return np.where(touches, overlap, 0) / (self._area(end) - self._area(start))

    def _area(self, edge: Array) -> Array:
        return np.sin(np.radians(np.clip(edge, -90, 90))) if self.is_latitude else edge


def _ascending(values: Array, name: str) -> tuple[Array, Array]:
    centre = values.astype(float)
    if name == "lon":
        centre = (centre + 360.0 * np.arange(-2, 3)[:, None]).ravel()
    order = np.argsort(centre, kind="stable")
    # Some global files hold both 0 and 360 degrees.
    order = order[np.diff(centre[order], prepend=-np.inf) > TOLERANCE]
    return centre[order], order % len(values)


def as_indexer(positions: Array) -> slice | Array:
    """Return consecutive positions as a slice, which a file can serve without reading the rest."""
    if (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def extent(data: xr.Dataset) -> Area:
    """Return the smallest rectangle that holds a grid's cell centres."""
    lat, lon = data["lat"].to_numpy().astype(float), np.sort(data["lon"].to_numpy().astype(float))
    gaps = np.diff(lon, append=lon[0] + 360)
    west, east = lon[0], lon[-1]
    if gaps.max() > 1.5 * gaps[-1] > 0:  # the convention cuts the grid in two
        west, east = lon[gaps.argmax() + 1] - 360, lon[gaps.argmax()]
    shift = 360 if east > 360 else -360 if west < -360 else 0
    return Area(lat=(lat.min(), lat.max()), lon=(west - shift, east - shift))


def format_area(area: Area) -> str:
    """Return an area as text, such as ``lat 14 to 71, lon -54 to 70``."""
    return f"lat {area.south:g} to {area.north:g}, lon {area.west:g} to {area.east:g}"
