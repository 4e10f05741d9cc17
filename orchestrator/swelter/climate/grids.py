"""Cutting fields to a domain and bringing them to a resolution."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import sparse

from swelter.climate.annual_cycle import Array, origin_of
from swelter.climate.axes import TOLERANCE, Axis, as_indexer, extent, format_area
from swelter.climate.geometry import Area
from swelter.errors import DataError

MAX_CELLS_A_SIDE = 3601
"""The most cells along an axis of the new grid: the globe at 0.1 degrees."""
MIN_KNOWN = 0.5
"""The least share of a new cell's weight that must come from cells with a value."""
BLOCK_BYTES = 2**26
"""How much of a field is regridded at a time."""


@dataclass(frozen=True)
class _Mapping:
    """How one axis of the new grid is made from the old."""

    centres: Array
    positions: Array
    """The old cells that are needed."""
    weights: sparse.csr_array | None = None
    """``(centre, position)``, each row summing to 1. None if the old cells are the new ones."""


def on_grid(data: xr.Dataset, domain: Area | None, resolution: float | None) -> xr.Dataset:
    """Return fields on a domain at a resolution; lazily if they are dask arrays.

    Along each axis, regridding is conservative (area-weighted) when it coarsens and linear when
    it refines. Missing cells are left out, and a new cell that rests more than half on missing
    ones is missing. Variables without ``lat`` and ``lon`` pass through.

    Parameters
    ----------
    data
        On ``(..., lat, lon)``, in any order of latitude and any longitude convention.
    domain
        Holds the cell centres, and sets the longitude convention. None: the data's own extent.
    resolution
        Degrees between the new cells, counted from the domain's south-west corner, or from zero
        without a domain. None: the data's own cells.
    """
    if not {"lat", "lon"} <= set(data.dims):
        raise DataError(
            f"{origin_of(data)}: there is no lat-lon grid.", "Give gridded data for fields"
        )
    area = domain or extent(data)
    mappings = {}
    for name, low, high in (("lat", area.south, area.north), ("lon", area.west, area.east)):
        axis = Axis.of(data, name)
        if resolution is None:
            mapping = _cut(axis, low, high, whole=domain is not None)
        else:
            first = low if domain else np.ceil((low - TOLERANCE) / resolution) * resolution
            mapping = _resample(axis, _new_centres(first, high, resolution), resolution)
        if mapping is None:
            spacing = f" at {resolution:g} degrees" if resolution else ""
            raise DataError(
                f"{origin_of(data)}: the data span {format_area(extent(data))}, and do not fill "
                f"the domain {format_area(area)}{spacing}.",
                "Set `domain` within the data, or give data that cover it",
            )
        mappings[name] = mapping
    lat, lon = mappings["lat"], mappings["lon"]
    data = data.isel(lat=as_indexer(lat.positions), lon=as_indexer(lon.positions))
    if lat.weights is not None or lon.weights is not None:
        data = _regridded(data, lat, lon)
    return data.assign_coords(
        lat=("lat", lat.centres, {"units": "degrees_north", "standard_name": "latitude"}),
        lon=("lon", lon.centres, {"units": "degrees_east", "standard_name": "longitude"}),
    )


def _within(centres: Array, low: float, high: float) -> Array:
    # A domain that goes right round the globe holds its western edge only once.
    top = min(high + TOLERANCE, low + 360 - TOLERANCE)
    return (centres >= low - TOLERANCE) & (centres <= top)


def _cut(axis: Axis, low: float, high: float, *, whole: bool) -> _Mapping | None:
    inside = np.flatnonzero(_within(axis.centre, low, high))
    if not inside.size:
        return None
    centres, width = axis.centre[inside], axis.width[inside]
    # The domain is filled if the grid, carried on, would put no further centre in it.
    room = _within(np.array([centres[0] - width[0], centres[-1] + width[-1]]), low, high).any()
    holes = (axis.low[inside[1:]] - axis.high[inside[:-1]] > TOLERANCE).any()
    return None if whole and (room or holes) else _Mapping(centres, axis.index[inside])


def _new_centres(first: float, last: float, resolution: float) -> Array:
    count = int((last - first + TOLERANCE) // resolution) + 1
    if count > MAX_CELLS_A_SIDE:
        raise DataError(
            f"resolution: {resolution:g} degrees makes a grid {count:,} cells long, and the limit "
            f"is {MAX_CELLS_A_SIDE:,}.",
            "Give a coarser `resolution` or a smaller `domain`",
        )
    centres = np.round(first + resolution * np.arange(count), 8)
    return centres[_within(centres, first, last)]


def _resample(axis: Axis, centres: Array, resolution: float) -> _Mapping | None:
    nearest = np.searchsorted(axis.high, centres - TOLERANCE)
    if not centres.size or nearest[-1] == len(axis.high):
        return None
    if (axis.low[nearest] > centres + TOLERANCE).any():
        return None
    if resolution > np.median(axis.width[nearest]) + TOLERANCE and axis.width.any():
        weights = axis.shares(centres - resolution / 2, centres + resolution / 2)
    elif (np.abs(axis.centre[nearest] - centres) <= TOLERANCE).all():
        return _Mapping(centres, axis.index[nearest])
    else:
        weights = _linear_weights(axis, centres)
    rows, cells = np.nonzero(weights)
    positions, columns = np.unique(axis.index[cells], return_inverse=True)
    shares = weights[rows, cells] / weights.sum(axis=1)[rows]
    return _Mapping(centres, positions, sparse.csr_array((shares, (rows, columns))))


def _linear_weights(axis: Axis, centres: Array) -> Array:
    """Return tent functions that reach to the next centre; the outermost half-cell is flat."""
    offset = centres[:, None] - axis.centre
    reach = 2 * np.where(offset > 0, axis.high - axis.centre, axis.centre - axis.low)
    return np.where(np.abs(offset) < reach - TOLERANCE, 1 - np.abs(offset) / reach, 0)


def _regridded(data: xr.Dataset, lat: _Mapping, lon: _Mapping) -> xr.Dataset:
    rows, columns = (
        sparse.eye_array(len(axis.centres), format="csr") if axis.weights is None else axis.weights
        for axis in (lat, lon)
    )
    result = data.drop_dims(["lat", "lon"])
    for name, field in data.data_vars.items():
        if not {"lat", "lon"} <= set(field.dims):
            continue
        dtype = np.result_type(field.dtype, np.float32)
        steps = max(BLOCK_BYTES // (field.sizes["lat"] * field.sizes["lon"] * dtype.itemsize), 1)
        blocks: dict[str, int] = {"lat": -1, "lon": -1}
        if max(field.chunksizes.get("time", [field.sizes.get("time", 0)])) > 2 * steps:
            blocks["time"] = steps
        regridded = xr.apply_ufunc(
            _regrid_block,
            field.chunk(blocks),
            kwargs={"rows": rows.astype(dtype), "columns": columns.astype(dtype)},
            input_core_dims=[["lat", "lon"]],
            output_core_dims=[["lat", "lon"]],
            exclude_dims={"lat", "lon"},
            dask="parallelized",
            output_dtypes=[dtype],
            dask_gufunc_kwargs={"output_sizes": {"lat": len(lat.centres), "lon": len(lon.centres)}},
            keep_attrs=True,
        )
        result[name] = regridded if field.chunks else regridded.compute()
    return result


def _regrid_block(block: Array, rows: sparse.csr_array, columns: sparse.csr_array) -> Array:
    def weighted(field: Array) -> Array:
        return (columns @ (rows @ field).T).T

    result = np.empty((*block.shape[:-2], rows.shape[0], columns.shape[0]), rows.dtype)
    for step in np.ndindex(block.shape[:-2]):
        field = block[step]
        result[step] = weighted(field)
        if np.isnan(result[step]).any():
            known = ~np.isnan(field)
            share = weighted(known.astype(rows.dtype))
            share[share < MIN_KNOWN - 1e-6] = np.nan
            result[step] = weighted(np.where(known, field, 0)) / share
    return result
