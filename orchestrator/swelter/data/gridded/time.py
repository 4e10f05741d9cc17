"""A gridded file's time axis, however it is written: as CF, by a forecast, or as text."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from swelter.data.stamps import DAY, Stamps, dates_from, seconds, seconds_of_day
from swelter.data.timing import Times
from swelter.data.units import linear_map

UTC_OFFSET = "utc_offset"
"""The attribute of a time axis that holds the seconds by which its clock is ahead of UTC."""
START = "{}_start_time"
"""The coordinate that says when each step of a variable from GRIB begins."""

_CALENDARS = {"noleap": "noleap", "365_day": "noleap", "360_day": "360_day"}
_LEAD_NAMES = ("step", "lead", "lead_time", "leadtime", "forecast_period", "prediction_timedelta")
_ZONE = re.compile(r"(?:(?<=:\d\d)(?:\.0*)?\s*|\s+)(?:UTC\s*)?([+-])(\d\d?):?(\d\d)?\s*$")
_NAT = np.datetime64("NaT", "s")


@dataclass(frozen=True)
class TimeAxis:
    """A file's time axis, in ordinary dates."""

    dims: tuple[Hashable, ...]
    """Empty for a file of one step; two for forecasts by start and lead, which are flattened."""
    times: Times
    """A stamp is NaT for a date that does not exist (30 February), or a step cut short."""
    calendar: str
    forecast_starts: Stamps | None = None
    """For each step, when its forecast began."""
    closes_days: bool = False
    """The stamps were 23:59:59, as CDO's users set them. Here they are the next midnight."""
    lost_bounds: bool = False
    """The axis names bounds that are not in the file."""

    @property
    def stamps(self) -> Stamps:
        """The steps' times, in seconds."""
        return self.times.stamps

    @property
    def bounded(self) -> bool:
        """Whether the file states the time that each value covers."""
        return self.times.bounds is not None

    @property
    def at_midnights(self) -> bool:
        """Whether every stamp is the start of a day."""
        return not (self.stamps > self.stamps.astype("datetime64[D]")).any()


def decodable(dataset: xr.Dataset) -> xr.Dataset:
    """Rewrite, in an undecoded file, the times that xarray refuses or would move to UTC."""
    of_axes = {axis.attrs.get("bounds") for axis in dataset.variables.values()}
    for name, axis in list(dataset.variables.items()):
        units = str(axis.attrs.get("units", ""))
        if " since " in units and (zone := _ZONE.search(units)):
            ahead = int(zone[1] + "1") * (int(zone[2]) * 3600 + int(zone[3] or 0) * 60)
            units = units[: zone.start()]
            axis.attrs |= {"units": units, UTC_OFFSET: ahead}
        if name in of_axes:  # bounds are rewritten with their axis
            continue
        bounds = dataset.variables.get(edges := axis.attrs.get("bounds"))
        if by_month := re.match(r"(month|year)s? since (\d+)(?:-(\d+))?", units, re.IGNORECASE):
            middles = axis.values if bounds is None else bounds.values.mean(axis=-1)
            months = middles * (12 if by_month[1].lower() == "year" else 1)
            months = np.floor(months + 1e-3).astype(int) + int(by_month[3] or 1) - 1
            dates = dates_from(int(by_month[2]) + months // 12, months % 12 + 1, 1)
            dataset = dataset.drop_vars(edges or [], errors="ignore")
            dataset = dataset.assign_coords({name: (axis.dims, dates)})
        elif units.startswith("day as %Y%m%d"):
            kept = {"bounds": edges} if edges else {}
            dataset = dataset.assign_coords({name: (axis.dims, _absolute(axis.values), kept)})
            if bounds is not None:
                dataset[edges] = bounds.dims, _absolute(bounds.values)
    return dataset


def _absolute(numbers: np.ndarray) -> Stamps:
    """Return the times of CDO's absolute axis, on which 20030801.5 is noon on 1 August 2003."""
    whole, part = np.divmod(numbers.astype(np.float64), 1)
    dates = dates_from(whole // 10000, whole // 100 % 100, whole % 100)
    return dates + seconds(np.round(part * DAY))


def time_axis(dataset: xr.Dataset, word: Hashable | None = None) -> TimeAxis | None:
    """Return the time axis of a file, or that of one of its variables."""
    name = _axis_name(dataset, word)
    if name is None or (axis := _as_times(name, dataset.variables[name])) is None:
        return None
    valid, started = _valid_times(dataset, name, axis, word)
    stamps, calendar = _dates(valid.values)
    known = stamps[~np.isnat(stamps)]
    closes_days = len(known) > 0 and bool((seconds_of_day(known) == DAY - 1).all())
    offsets = np.full(len(stamps), axis.attrs.get(UTC_OFFSET, 0), np.int64)
    times = Times(_to_the_minute(stamps), offsets)
    bounds = dataset.variables.get(axis.attrs.get("bounds"))
    if (start := dataset.variables.get(START.format(word))) is not None:
        times = _bounded(times, start.values.ravel(), valid.values.ravel(), may_be_cut=False)
    elif bounds is not None and bounds.shape == (len(stamps), 2) and _is_time(bounds):
        times = _bounded(times, *np.sort(bounds.values).T, may_be_cut=True)
    starts = None if started is None else _to_the_minute(_dates(started.values)[0])
    lost = "bounds" in axis.attrs and bounds is None
    return TimeAxis(valid.dims, times, calendar, starts, closes_days, lost)


def _axis_name(dataset: xr.Dataset, word: Hashable | None) -> Hashable | None:
    """Return the variable that holds the times for which values are valid."""
    ours = re.compile(START.format(".*"))
    names = [
        name
        for name, axis in dataset.variables.items()
        if axis.size
        and axis.ndim <= (2 if name == "valid_time" else 1)
        and not ours.fullmatch(str(name))
        and _as_times(name, axis) is not None
    ]
    names = [name for name in names if dataset.variables[name].ndim] or names
    if word is not None:
        names = [n for n in names if set(dataset.variables[n].dims) <= set(dataset[word].dims)]

    def rank(name: Hashable) -> tuple[bool, ...]:
        # A forecast's `time` is when it was started.
        dated = _is_time(dataset.variables[name])
        return name != "valid_time", not dated, name != "time", name not in dataset.dims

    return min(names, key=rank, default=None)


def _is_time(axis: xr.Variable) -> bool:
    if axis.dtype == object and axis.size:
        return hasattr(axis.values.flat[0], "calendar")
    return bool(axis.dtype.kind == "M")


def _as_times(name: Hashable, axis: xr.Variable) -> xr.Variable | None:
    """Return a variable that holds times, with text (as in WRF), 20030801 and years made dates."""
    if _is_time(axis):
        return axis
    if str(name).casefold() in ("time", "times", "date") and axis.attrs.get("units", "1") == "1":
        text = pd.Series(axis.values.ravel().astype(str)).str.replace("_", "T")
        if text.str.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:]+)?|[12]\d{3}[01]\d[0-3]\d").all():
            dates = pd.to_datetime(text, format="ISO8601", errors="coerce")
            return xr.Variable(axis.dims, dates.to_numpy("datetime64[s]").reshape(axis.shape))
    if name == "year" and axis.dims == ("year",) and axis.dtype.kind in "iu":
        return xr.Variable(axis.dims, dates_from(axis.values, 1, 1))
    return None


def _valid_times(
    dataset: xr.Dataset, name: Hashable, axis: xr.Variable, word: Hashable | None
) -> tuple[xr.Variable, xr.Variable | None]:
    """Return the times for which values are valid and, for forecasts, those of their starts."""
    start = dataset.variables.get("time", dataset.variables.get("forecast_reference_time"))
    if name == "valid_time":
        is_start = start is not None and _is_time(start) and set(start.dims) <= set(axis.dims)
        return axis, start.set_dims(axis.sizes) if start is not None and is_start else None
    dims = dataset.dims if word is None else dataset[word].dims
    is_start = axis.attrs.get("standard_name") == "forecast_reference_time"
    for lead_name in _LEAD_NAMES:
        lead = dataset.variables.get(lead_name)
        if lead is None or axis.dtype.kind != "M" or not (is_start or lead_name in dims):
            continue
        if line := linear_map(str(lead.attrs.get("units")), "s"):
            valid = axis + lead.to_base_variable().copy(data=seconds(lead.values * line[0]))
            return valid, axis.set_dims(valid.sizes)
    return axis, None


def _dates(values: np.ndarray) -> tuple[Stamps, str]:
    """Return times of any calendar, flattened and to the second, with the calendar's name."""
    values = values.ravel()
    if values.dtype != object:
        return (values + np.timedelta64(500, "ms")).astype("datetime64[s]"), "standard"
    year, month, day, second = np.array(
        [(t.year, t.month, t.day, t.hour * 3600 + t.minute * 60 + t.second) for t in values]
    ).T
    calendar = _CALENDARS.get(values[0].calendar, "standard")
    return dates_from(year, month, day) + seconds(second), calendar


def _to_the_minute(stamps: Stamps) -> Stamps:
    # Times stored as fractions of a day fall a little short of the minute.
    return (stamps + seconds(30)).astype("datetime64[m]").astype("datetime64[s]")


def _bounded(times: Times, start: np.ndarray, end: np.ndarray, *, may_be_cut: bool) -> Times:
    """Give steps their bounds. One that covers no time, or is cut short, loses its date."""
    # Measured in the file's own calendar, in which 28 February may end on 1 March of a leap year.
    lengths = (end - start).astype("timedelta64[s]")
    wide = lengths > seconds(0)
    if 2 * wide.sum() < len(wide) or len(np.unique(end[wide])) < wide.sum():
        return times  # bounds that say nothing, such as those of instants
    middles, _ = _dates(start + (end - start) / 2)
    bounded = times.covering(*(_to_the_minute(middles + way * lengths / 2) for way in (-1, 1)))
    wide &= ~np.isnat(middles)
    if may_be_cut and wide.any() and not bounded[wide].share_starts:
        wide &= lengths > 0.85 * np.median(lengths[wide])
    stamps = np.where(np.isnat(times.stamps), middles, times.stamps)
    return replace(bounded, stamps=np.where(wide, stamps, _NAT))
