"""The cells of a file that a request needs, in any order and longitude convention."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.sparse import csr_array

from swelter.climate.geometry import Area
from swelter.data.gridded.axes import Degrees, degrees, position
from swelter.data.messages import listed
from swelter.data.request import Request
from swelter.errors import DataError

COARSEST_CELL = 2.5
"""Degrees by which a reanalysis's or a model's nearest point may miss a site's square."""


@dataclass(frozen=True)
class Subset:
    """The cells or the sites of a file that are asked for. Empty for a plain series."""

    rows: Mapping[Hashable, NDArray[np.intp]]
    """The positions to read along each of the file's dimensions."""
    coords: Mapping[str, NDArray[Any]]
    """The coordinates that result: ``lat`` and ``lon``, or ``site``."""
    weights: csr_array | None = None
    """For a curvilinear grid, on ``(resulting cell, cell that is read)``."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the resulting coordinates."""
        return tuple(map(len, self.coords.values()))

    def same_as(self, other: "Subset") -> bool:
        """Tell whether two subsets are the same places, to within the rounding of coordinates."""
        return self.shape == other.shape and all(
            (ours == theirs if name == "site" else np.abs(ours - theirs) <= 1e-3).all()
            for (name, ours), theirs in zip(self.coords.items(), other.coords.values(), strict=True)
        )

    def __str__(self) -> str:
        if "site" in self.coords:
            return f"sites {listed(self.coords['site'], most=8)}"
        return describe_grid(self.coords["lat"], self.coords["lon"]) if self.coords else "no grid"


def describe_grid(lat: Degrees, lon: Degrees) -> str:
    """Say in a line how large a grid is and where it lies."""
    return f"{len(lat)} x {len(lon)}, lat {lat[0]:g} to {lat[-1]:g}, lon {lon[0]:g} to {lon[-1]:g}"


def regular_subset(lat: xr.DataArray, lon: xr.DataArray, request: Request, origin: str) -> Subset:
    """Choose the cells in and around the requested area, south to north and west to east."""
    require_degrees(degrees(lat), degrees(lon), origin)
    north, lat_rows = np.unique(degrees(lat), return_index=True)
    east, lon_rows = continuous(degrees(lon), request.area)
    rows, columns = np.ones(len(north), bool), np.ones(len(east), bool)
    if area := request.area:
        spacing = max(np.median(np.diff(axis)) if len(axis) > 1 else 0 for axis in (north, east))
        # A lone cell has no size to go by; whether it serves is for the caller to say.
        margin = 2 * spacing + (request.resolution or 0) if spacing else np.inf
        rows = (north >= area.south - margin) & (north <= area.north + margin)
        columns = (east >= area.west - margin) & (east <= area.east + margin)
        if not (rows.any() and columns.any()):
            raise outside(request, area, f"{origin} ({describe_grid(north, east)})")
    return Subset(
        {lat.dims[0]: lat_rows[rows], lon.dims[0]: lon_rows[columns]},
        {"lat": north[rows], "lon": east[columns]},
    )


def require_degrees(lat: Degrees, lon: Degrees, origin: str) -> None:
    """Refuse coordinates that cannot be degrees north and east."""
    if not (lat.size and lon.size and np.abs(lat).max() <= 90.001 and np.abs(lon).max() <= 720):
        raise DataError(
            f"{origin} has no cells, or coordinates that are not degrees north and east.",
            "Check how the file was cut, and that latitude and longitude are not exchanged.",
        )


def outside(request: Request, area: Area, grid: str) -> DataError:
    """Return the error for an area that a grid does not reach."""
    place = f"site {request.site_name}" if request.site_name else "the area asked for"
    return DataError(
        f"{place} (lat {area.south:.4g} to {area.north:.4g}, lon {area.west:.4g} to "
        f"{area.east:.4g}) is outside {grid}.",
        "Check the coordinates (south and west are negative), or give data that cover it.",
    )


def require_near(array: xr.DataArray, request: Request, origin: str) -> None:
    """Refuse the series of one point, if it says where that is and the site is elsewhere."""
    lat, lon = position(array, "lat"), position(array, "lon")
    if request.site is None or lat is None or lon is None or lat.size * lon.size != 1:
        return
    box = request.site.box
    north, east = float(lat.item()), float(lon.item())
    beyond_west_edge = (east - box.west + COARSEST_CELL) % 360
    if not (
        box.south - COARSEST_CELL <= north <= box.north + COARSEST_CELL
        and beyond_west_edge <= box.east - box.west + 2 * COARSEST_CELL
    ):
        raise DataError(
            f"{origin} is for lat {north:g}, lon {east:g}, far from site {request.site_name} (lat "
            f"{request.site.lat:g}, lon {request.site.lon:g}).",
            "Check the coordinates (south and west are negative), or give data that cover it.",
        )


def continuous(lon: Degrees, area: Area | None) -> tuple[Degrees, NDArray[np.intp]]:
    """Return ascending longitudes with no jump, in the area's convention, and their positions."""
    ordered = np.unique(lon)
    ordered = ordered[ordered < ordered[0] + 360 - 1e-3]  # 360 repeats 0
    gaps = np.diff(ordered, append=ordered[0] + 360)
    widest = int(gaps.argmax())
    regional = len(gaps) == 1 or gaps[widest] > 1.5 * np.median(np.delete(gaps, widest))
    west = ordered[(widest + 1) % len(ordered)] if regional else ordered[0]
    if area:
        centre = (area.west + area.east) / 2
        middle = west + (360 - gaps[widest]) / 2
        west = west + 360 * round((centre - middle) / 360) if regional else centre - 180
    elif west != ordered[0]:
        west = (west + 180) % 360 - 180
    turns = np.floor((lon - west + 1e-6) / 360)
    return np.unique(np.round(lon - 360 * turns, 8), return_index=True)
