"""The cells of a file that a request needs, in any order and longitude convention."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swelter.data.gridded.axes import Degrees
from swelter.data.request import Request
from swelter.errors import DataError

COARSEST_CELL = 2.5
"""Degrees by which a reanalysis's or a model's nearest point may miss a site's square."""


@dataclass(frozen=True)
class Cut:
    """The cells of a file that are asked for: their positions in it, and their coordinates."""

    lat_rows: NDArray[np.intp]
    lon_rows: NDArray[np.intp]
    lat: Degrees
    lon: Degrees

    def same_cells(self, other: "Cut") -> bool:
        """Tell whether two cuts lie on one grid, to within the rounding of coordinates."""
        return all(
            ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=1e-3)
            for ours, theirs in ((self.lat, other.lat), (self.lon, other.lon))
        )


def describe_grid(lat: Degrees, lon: Degrees) -> str:
    """Say in a line how large a grid is and where it lies."""
    return f"{len(lat)} x {len(lon)}, lat {lat[0]:g} to {lat[-1]:g}, lon {lon[0]:g} to {lon[-1]:g}"


def cut(lat_axis: xr.DataArray, lon_axis: xr.DataArray, request: Request, origin: str) -> Cut:
    """Choose the cells in and around the requested area, south to north and west to east."""
    lat, lon = _degrees(lat_axis), _degrees(lon_axis)
    if not (len(lat) and len(lon) and np.abs(lat).max() <= 90.001 and np.abs(lon).max() <= 720):
        raise DataError(
            f"{origin} has no cells, or coordinates that are not degrees north and east.",
            "Check how the file was cut, and that latitude and longitude are not exchanged.",
        )
    lat, lat_rows = np.unique(lat, return_index=True)
    lon, lon_rows = _continuous(lon, request)
    area = request.area
    if area is None:
        return Cut(lat_rows, lon_rows, lat, lon)
    spacing = max(np.median(np.diff(axis)) if len(axis) > 1 else 0 for axis in (lat, lon))
    # A lone cell has no size to go by; whether it serves is for the caller to say.
    margin = 2 * spacing + (request.resolution or 0) if spacing else np.inf
    rows = (lat >= area.south - margin) & (lat <= area.north + margin)
    columns = (lon >= area.west - margin) & (lon <= area.east + margin)
    if not (rows.any() and columns.any()):
        place = f"site {request.site_name}" if request.site_name else "the area asked for"
        raise DataError(
            f"{place} (lat {area.south:.4g} to {area.north:.4g}, lon {area.west:.4g} to "
            f"{area.east:.4g}) is outside {origin} ({describe_grid(lat, lon)}).",
            "Check the coordinates (south and west are negative), or give data that cover it.",
        )
    return Cut(lat_rows[rows], lon_rows[columns], lat[rows], lon[columns])


def require_near(array: xr.DataArray, request: Request, origin: str) -> None:
    """Refuse the series of one point, if it says where that is and the site is elsewhere."""
    lat = array.coords.get("lat", array.coords.get("latitude"))
    lon = array.coords.get("lon", array.coords.get("longitude"))
    if request.site is None or lat is None or lon is None:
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


def _degrees(axis: xr.DataArray) -> Degrees:
    return np.round(axis.values.astype(np.float64), 4 if axis.dtype == np.float32 else 8)


def _continuous(lon: Degrees, request: Request) -> tuple[Degrees, NDArray[np.intp]]:
    """Return ascending longitudes with no jump, in the area's convention, and their positions."""
    ordered = np.unique(lon)
    ordered = ordered[ordered < ordered[0] + 360 - 1e-3]  # 360 repeats 0
    gaps = np.diff(ordered, append=ordered[0] + 360)
    widest = int(gaps.argmax())
    regional = len(gaps) == 1 or gaps[widest] > 1.5 * np.median(np.delete(gaps, widest))
    west = ordered[(widest + 1) % len(ordered)] if regional else ordered[0]
    if request.area:
        centre = (request.area.west + request.area.east) / 2
        middle = west + (360 - gaps[widest]) / 2
        west = west + 360 * round((centre - middle) / 360) if regional else centre - 180
    elif west != ordered[0]:
        west = (west + 180) % 360 - 180
    turns = np.floor((lon - west + 1e-6) / 360)
    return np.unique(np.round(lon - 360 * turns, 8), return_index=True)
