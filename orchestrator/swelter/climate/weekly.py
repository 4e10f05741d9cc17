"""Weekly means. A year has 52 weeks from 1 January, and the last takes the spare days.

The dimension ``week`` counts ``52 * year + week of the year``, so a lead is an addition.
"""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from swelter.climate.annual_cycle import Array
from swelter.climate.calendar import calendar_days

WEEKS_A_YEAR = 52
MIN_DAYS = 5
"""A week with fewer known days is missing."""
HARMONICS = 4
BLOCK_VALUES = 2**25
"""How many daily values are loaded at a time."""


def week_of(days: pd.DatetimeIndex) -> Array:
    """Return the week that each day lies in."""
    of_year = np.minimum((days.day_of_year.to_numpy() - 1) // 7, WEEKS_A_YEAR - 1)
    return days.year.to_numpy(np.int64) * WEEKS_A_YEAR + of_year


def first_day(weeks: ArrayLike) -> pd.DatetimeIndex:
    """Return the day on which each week begins."""
    year, of_year = np.divmod(np.asarray(weeks, dtype=np.int64), WEEKS_A_YEAR)
    new_year = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]")
    return pd.DatetimeIndex(new_year + 7 * of_year).as_unit("ns")


def in_years(weeks: ArrayLike, years: ArrayLike) -> Array:
    """Return whether each week lies in one of the years."""
    return np.isin(np.asarray(weeks) // WEEKS_A_YEAR, years)


def weeks_apart() -> Array:
    """Return how many weeks lie between each two weeks of the year, the short way round."""
    apart = np.abs(np.subtract.outer(*2 * [np.arange(WEEKS_A_YEAR)]))
    return np.minimum(apart, WEEKS_A_YEAR - apart)


def in_season(table: Array, days: pd.DatetimeIndex) -> Array:
    """Interpolate ``(week of the year, column)`` to the seven days that begin on each day."""
    week, part = np.divmod(days.day_of_year.to_numpy() - 1, 7)
    before, after = table[week % WEEKS_A_YEAR], table[(week + 1) % WEEKS_A_YEAR]
    return before + (after - before) * part[:, None] / 7


def harmonic_weights(days: pd.DatetimeIndex) -> Array:
    """Return ``(day, week of the year)``, which smooths a weekly climatology to those days."""

    def waves(day_of_year: Array) -> Array:
        angles = 2 * np.pi * np.outer(day_of_year / 365.25, np.arange(1, HARMONICS + 1))
        return np.column_stack([np.ones(len(angles)), np.sin(angles), np.cos(angles)])

    to_waves = np.linalg.pinv(waves(7 * np.arange(WEEKS_A_YEAR) + 4))
    return (waves(days.day_of_year.to_numpy()) @ to_waves).astype(np.float32)


def weekly_means(daily: xr.DataArray, calendar: str = "standard") -> xr.DataArray:
    """Return float32 means on ``(week, ...)``, loading lazy data a block at a time.

    The weeks are consecutive, and end with the last that the record has finished: a week in
    progress would change as its days came in.
    """
    daily = daily.transpose("time", ...)
    time = daily.indexes["time"]
    tomorrow = calendar_days(time[-1], time[-1] + pd.Timedelta(days=3), calendar)
    weeks = np.arange(week_of(time[:1])[0], week_of(tomorrow[tomorrow > time[-1]])[0])
    edges = np.searchsorted(week_of(time), np.append(weeks, weeks[-1:] + 1))
    means = np.full((len(weeks), *daily.shape[1:]), np.nan, np.float32)
    step = max(BLOCK_VALUES * len(time) // (7 * daily.size), 1)
    for first in range(0, len(weeks), step):
        starts = edges[first : first + step + 1]
        block = daily[starts[0] : starts[-1]].to_numpy()
        for week, days in enumerate(np.split(block, starts[1:-1] - starts[0]), first):
            if len(days) >= MIN_DAYS:
                means[week] = _mean_of_known(days)
    coords = {name: each for name, each in daily.coords.items() if "time" not in each.dims}
    dims = ("week", *daily.dims[1:])
    return xr.DataArray(means, {"week": weeks, **coords}, dims, daily.name, daily.attrs)


def _mean_of_known(days: Array) -> Array:
    total = days.sum(axis=0, dtype=np.float64)
    if np.isfinite(total).all():
        return total / len(days)
    known = np.isfinite(days)
    count = known.sum(axis=0)
    total = days.sum(axis=0, dtype=np.float64, where=known)
    return total / np.where(count >= MIN_DAYS, count, np.nan)
