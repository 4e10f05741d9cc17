"""The cells of a grid that lie in a region, each with its share of the region's area."""

import numpy as np
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.climate.axes import Axis
from swelter.data.request import Area
from swelter.study.regions import Outline

SAMPLES_A_SIDE = 400
"""An outline is measured on a lattice of at least this many points a side, and 3 to a cell."""


def region_shares(grid: xr.Dataset, region: Area | Outline) -> Array:
    """Return the share of a region's area in each cell, ``(lat, lon)``.

    The shares sum to less than 1 where the region reaches beyond the grid.
    """
    box = region if isinstance(region, Area) else region.box
    lat, lon = Axis.of(grid, "lat"), Axis.of(grid, "lon")
    if isinstance(region, Area):
        inside = np.outer(lat.shares(box.south, box.north), lon.shares(box.west, box.east))
    else:
        inside = _outline_shares(lat, lon, region)
    rows, columns = np.nonzero(inside)
    shares = np.zeros((grid.sizes["lat"], grid.sizes["lon"]))
    np.add.at(shares, (lat.index[rows], lon.index[columns]), inside[rows, columns])
    return shares


def _outline_shares(lat: Axis, lon: Axis, outline: Outline) -> Array:
    from matplotlib.path import Path

    box = outline.box
    y, x = _strips(lat, box.south, box.north), _strips(lon, box.west, box.east)
    centres = np.meshgrid((x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2)
    points = np.stack(centres, axis=-1).reshape(-1, 2)
    inside = np.any([Path(ring).contains_points(points) for ring in outline.polygon], axis=0)
    area = inside.reshape(centres[0].shape) * np.outer(np.diff(np.sin(np.radians(y))), np.diff(x))
    if not area.any():
        return np.zeros((len(lat.index), len(lon.index)))
    return lat.shares(y[:-1], y[1:]).T @ (area / area.sum()) @ lon.shares(x[:-1], x[1:])


def _strips(axis: Axis, low: float, high: float) -> Array:
    """Return the edges of narrow strips from ``low`` to ``high``."""
    cells = np.count_nonzero((axis.high > low) & (axis.low < high))
    return np.linspace(low, high, max(SAMPLES_A_SIDE, 3 * cells) + 1)
