"""Each year's most extreme spell in a daily series, and the years whose gaps could hide it."""

from calendar import monthrange
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from swelter.climate.calendar import calendar_days, calendar_of, first_month_of_year
from swelter.climate.tails import Tail, sign_of
from swelter.extremes.gev import Array

Dates = NDArray[np.datetime64]

MIN_MEASURED = 2 / 3
"""The share of a spell's days that must have a value. The rest are interpolated."""
MAX_GAP_ERROR = 0.25
"""The error that a year's gaps may cause, in standard deviations of the yearly extremes."""
_DONORS = 30  # the most complete years into which another year's gaps are cut
_WHOLE_YEAR = tuple(range(1, 13))


@dataclass(frozen=True)
class Season:
    """Consecutive months, in order. Across New Year, they count to the year that they end in."""

    months: tuple[int, ...] = _WHOLE_YEAR
    first_month: int = 1
    """The month in which one year ends and the next begins."""

    @classmethod
    def of(cls, months: Collection[int]) -> Self:
        """Return the unbroken season from the first of some months to the last."""
        first = first_month_of_year(months)
        places = [(month - first) % 12 for month in months]
        run = range(min(places), max(places) + 1)
        return cls(tuple((first - 1 + place) % 12 + 1 for place in run), first)

    @classmethod
    def whole_year(cls, peak_month: int) -> Self:
        """Return the calendar year, or July to June if New Year would cut the peak in two."""
        return cls(_WHOLE_YEAR[6:] + _WHOLE_YEAR[:6], 7) if peak_month in (11, 12, 1, 2) else cls()

    @property
    def days(self) -> int:
        """Its length in a year without 29 February."""
        return sum(monthrange(2001, month)[1] for month in self.months)

    def years(self, time: pd.DatetimeIndex) -> NDArray[np.int64]:
        """Return the year that each day counts to."""
        later = (time.month >= self.first_month) & (self.first_month > 1)
        return np.asarray(time.year + later, dtype=np.int64)


def peak_month(daily: xr.DataArray, tail: Tail) -> int:
    """Return the calendar month whose days are most extreme: by their outer decile."""
    values = sign_of(tail) * daily.to_series().dropna()
    return int(values.groupby(values.index.month).quantile(0.9).idxmax())


def spell_means(values: Array, days: int) -> Array:
    """Return the mean of each run of so many days, for rows of days with NaN where missing.

    The result is on ``(row, first day)``. It is NaN where less than `MIN_MEASURED` was measured.
    """
    measured = _running_mean(np.isfinite(values), days)
    return np.where(
        measured >= MIN_MEASURED - 1e-9, _running_mean(_interpolated(values), days), np.nan
    )


def yearly_extremes(daily: xr.DataArray, days: int, season: Season, tail: Tail) -> pd.DataFrame:
    """Return each year's highest, or lowest, mean of so many days, and whether it can be trusted.

    Two tests ask whether a year's gaps could hide its extreme. The first cuts the same gaps into
    the most complete years, and measures how far their extremes move. It does not look at the
    year's own values, so mild years are left out no more often than hot ones. The second finds a
    gap amid the year's most extreme days.

    Parameters
    ----------
    daily
        On ``(time)``, with at least one value. Absent days count as missing. Dates that all years
        lack, as in a file of summers, cost nothing.
    days
        The length of a spell. All its days lie within the season.
    season, tail
        Where, and for which extreme, to look.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``year``, from the first with a spell to the last. ``value``, ``start`` and
        ``end`` of the most extreme spell seen; ``interpolated``, how many of its days are;
        ``gap_error``, the root-mean-square error that such gaps cause; and ``left_out``, which is
        empty or says why the year should be.
    """
    signed = sign_of(tail) * daily.to_series()
    years, dates, values = _by_year_and_day(signed, calendar_of(daily), season, days)
    means = spell_means(values, days)
    with_spell = np.flatnonzero(np.isfinite(means).any(axis=1))
    span = slice(with_spell[0], with_spell[-1] + 1) if len(with_spell) else slice(0)
    years, dates, values, means = years[span], dates[span], values[span], means[span]
    rows, first = np.arange(len(years)), np.nan_to_num(means, nan=-np.inf).argmax(axis=1)
    extremes = means[rows, first]
    seen = np.isfinite(extremes)
    table = pd.DataFrame(
        {
            "value": sign_of(tail) * extremes,
            "start": dates[rows, first],
            "end": dates[rows, first + days - 1],
            "interpolated": days * _running_mean(np.isnan(values), days)[rows, first],
        },
        years,
    )[seen].reindex(years)
    table["interpolated"] = table["interpolated"].round().fillna(0).astype(int)
    if table.empty:
        return table.assign(gap_error=np.nan, left_out="")

    donors = np.flatnonzero(seen)[_most_complete(values[seen])]
    error = _gap_errors(dates, values, donors, days)
    tolerance = MAX_GAP_ERROR * extremes[donors].std() + 1e-9
    # Suppose each missing day was hotter than the line across its gap, by a usual day's change.
    usual_change = pd.Series(np.diff(values[donors]).ravel()).std()
    supposed = _running_mean(_interpolated(values) + usual_change * np.isnan(values), days)
    left_out = np.select(
        [~seen, error > tolerance, _highest(supposed) > extremes + 2 * tolerance],
        ["no data", "gaps in the season", "a gap at its peak"],
        "",
    )
    return table.assign(gap_error=error, left_out=left_out)


def _by_year_and_day(
    series: pd.Series, calendar: str, season: Season, days: int
) -> tuple[pd.Index, Dates, Array]:
    """Return the years, and the season's dates and values on ``(year, day)``, padded at the end."""
    first, last = series.index[0].year - 1, series.index[-1].year + 1
    time = calendar_days(pd.Timestamp(first, 1, 1), pd.Timestamp(last, 12, 31), calendar)
    time = time[time.month.isin(season.months)]
    years, starts, row = np.unique(season.years(time), return_index=True, return_inverse=True)
    day = np.arange(len(time)) - starts[row]
    shape = len(years), max(day.max() + 1, days)
    dates, values = np.full(shape, np.datetime64("NaT", "ns")), np.full(shape, np.nan)
    dates[row, day], values[row, day] = time, series.reindex(time)
    return pd.Index(years, name="year"), dates, values


def _gap_errors(dates: Dates, values: Array, donors: NDArray[np.intp], days: int) -> Array:
    """Return how far each year's gaps, cut into the donor years, move those years' extremes."""
    time = pd.DatetimeIndex(dates.ravel())
    month_and_day = (100 * time.month + time.day).to_numpy().reshape(dates.shape)  # NaN in padding
    whole = _interpolated(values[donors])
    extremes, errors = _highest(_running_mean(whole, days)), np.zeros(len(values))
    for row, missing in enumerate(np.isnan(values)):
        gaps = np.isin(month_and_day[donors], month_and_day[row, missing])
        if np.isfinite(whole[gaps]).any():
            cut = _highest(spell_means(np.where(gaps, np.nan, whole), days))
            errors[row] = np.sqrt(np.mean((cut - extremes) ** 2))
    return errors


def _interpolated(values: Array) -> Array:
    """Return rows of days with straight lines across their gaps, but not beyond their ends."""
    bridged, day = values.copy(), np.arange(values.shape[1])
    for row, known in zip(bridged, np.isfinite(values), strict=True):
        if known.any():
            row[:] = np.interp(day, day[known], row[known], left=np.nan, right=np.nan)
    return bridged


def _running_mean(values: NDArray[np.floating | np.bool_], days: int) -> Array:
    return np.asarray(sliding_window_view(values, days, axis=1).mean(axis=-1), float)


def _highest(values: Array) -> Array:
    return np.nan_to_num(values, nan=-np.inf).max(axis=1)


def _most_complete(values: Array) -> NDArray[np.intp]:
    """Return the better half of the rows, by their gaps in the more extreme half of the season."""
    normal = pd.DataFrame(values).mean()
    gaps = np.isnan(values[:, normal >= normal.median()]).sum(axis=1)
    return np.argsort(gaps, kind="stable")[: min(len(values) // 2 + 1, _DONORS)]
