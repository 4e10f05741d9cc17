"""Finding time, latitude, longitude and level in a file, under whichever names it gives them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swelter.data.stamps import Stamps, dates_from
from swelter.data.units import linear_map

Degrees = NDArray[np.float64]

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
