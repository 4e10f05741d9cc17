"""Finding time, latitude, longitude and level in a file, under whichever names it gives them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swelter.data.daily import Stamps, dates_from
from swelter.data.request import Request
from swelter.data.units import linear_map
from swelter.errors import DataError

Degrees = NDArray[np.float64]

COARSEST_CELL = 2.5
"""Degrees by which a reanalysis's or a model's nearest point may miss a site's square."""

_HORIZONTAL = {"lat": ("latitude", "degrees_north"), "lon": ("longitude", "degrees_east")}
_LEVEL_NAMES = ("level", "lev", "plev", "pressure_level", "isobaricinhpa", "pressure", "levelist")
_MEMBER_NAMES = ("number", "member", "member_id", "realization", "ensemble", "ens")
_CALENDARS = {"noleap": "noleap", "365_day": "noleap", "360_day": "360_day"}


@dataclass(frozen=True)
class TimeAxis:
    """A file's time axis, in ordinary dates."""

    dim: Hashable | None
    """None for a file of one step that has no such dimension."""
    stamps: Stamps
    """In seconds. NaT for a model's date that does not exist, such as 30 February."""
    calendar: str
    bounded: bool

    @property
    def at_midnights(self) -> bool:
        """Whether every stamp is the start of a day."""
        return not (self.stamps > self.stamps.astype("datetime64[D]")).any()


def time_axis(dataset: xr.Dataset) -> TimeAxis | None:
    """Return the time axis, with each stamp in the middle of its bounds if it has any."""
    names = [name for name, axis in dataset.variables.items() if axis.ndim <= 1 and _is_time(axis)]
    # A forecast's `time` is when it was started.
    names.sort(key=lambda name: (-dataset[name].ndim, name != "valid_time", name != "time"))
    if not names or dataset[names[0]].size == 0:
        return None
    axis = dataset.variables[names[0]]
    values, bounded = np.atleast_1d(axis.values), False
    bounds = dataset.variables.get(axis.attrs.get("bounds"))
    if bounds is not None and bounds.shape == (len(values), 2) and _is_time(bounds):
        start, end = bounds.values.T
        widths = (end - start).astype("timedelta64[s]")
        bounded = bool(((widths > np.timedelta64(0)) & (widths <= np.timedelta64(31, "D"))).all())
        values = start + (end - start) / 2 if bounded else values
    calendar = "standard"
    if values.dtype == object:
        calendar = _CALENDARS.get(values[0].calendar, calendar)
        year, month, day, second = np.array(
            [(t.year, t.month, t.day, t.hour * 3600 + t.minute * 60 + t.second) for t in values]
        ).T
        values = dates_from(year, month, day) + second.astype("timedelta64[s]")
    # Times stored as fractions of a day fall a little short of the minute.
    minutes = (values.astype("datetime64[s]") + np.timedelta64(30, "s")).astype("datetime64[m]")
    return TimeAxis(next(iter(axis.dims), None), minutes.astype("datetime64[s]"), calendar, bounded)


def _is_time(axis: xr.Variable) -> bool:
    if axis.dtype == object and axis.size:
        return hasattr(axis.values.flat[0], "calendar")
    return bool(axis.dtype.kind == "M")


def horizontal_axis(array: xr.DataArray, short: str) -> xr.DataArray | None:
    """Return the coordinate along which ``lat`` or ``lon`` runs, if it is one-dimensional."""
    long, units = _HORIZONTAL[short]
    for name, axis in array.coords.items():
        named = str(name).casefold() in (short, long) or axis.attrs.get("standard_name") == long
        rotated = axis.attrs.get("standard_name") == f"grid_{long}"
        if axis.ndim == 1 and not rotated and (named or axis.attrs.get("units") == units):
            return axis
    return None


def pressure_axis(array: xr.DataArray) -> tuple[Hashable | None, Degrees] | None:
    """Return the dimension of the pressure levels (None for a scalar) and the levels in hPa."""
    for name, axis in array.coords.items():
        named = str(name).casefold() in _LEVEL_NAMES
        if axis.ndim > 1 or not (named or axis.attrs.get("standard_name") == "air_pressure"):
            continue
        levels = np.atleast_1d(axis.values).astype(float)
        if "units" in axis.attrs:
            line = linear_map(str(axis.attrs["units"]), "hPa")
        else:
            # Model levels count to 137 at most, and no level in hPa is beyond 1100.
            line = (0.01 if levels.max() > 1100 else 1.0, 0.0) if levels.max() >= 150 else None
        if line:
            return next(iter(axis.dims), None), np.round(levels * line[0], 2)
    return None


def member_axis(array: xr.DataArray) -> xr.DataArray | None:
    """Return the coordinate that tells ensemble members apart."""
    names = (name for name in (*array.dims, *array.coords) if name in _MEMBER_NAMES)
    return next((array[name] for name in names), None)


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
            f"{origin} has no cells, or coordinates that are not degrees north and east. "
            "Check how the file was cut, and that latitude and longitude are not exchanged."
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
            f"{area.east:.4g}) is outside {origin} ({describe_grid(lat, lon)}). Check the "
            "coordinates (south and west are negative), or give data that cover it."
        )
    return Cut(lat_rows[rows], lon_rows[columns], lat[rows], lon[columns])


def require_near(array: xr.DataArray, request: Request, origin: str) -> None:
    """Refuse the series of one point, if it says where that is and the site is elsewhere."""
    lat, lon = (
        next((array[name] for name in (short, long) if name in array.coords), None)
        for short, (long, _) in _HORIZONTAL.items()
    )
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
            f"{request.site.lat:g}, lon {request.site.lon:g}). Check the coordinates (south and "
            "west are negative), or give data that cover it."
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
