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
from swelter.extremes.fit import Tail, sign_of
from swelter.extremes.gev import Array

MIN_MEASURED = 2 / 3
"""The share of a spell's days that must have a value. The rest are interpolated."""
MAX_GAP_ERROR = 0.25
"""The error that a year's gaps may cause, in standard deviations of the yearly extremes."""
_DONORS = 30  # the most years that another's gaps are tried on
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
    return np.where(measured >= MIN_MEASURED - 1e-9, _running_mean(_bridged(values), days), np.nan)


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
    dates, values = _by_year_and_day(sign_of(tail) * daily.to_series(), calendar_of(daily), season)
    means = spell_means(values.to_numpy(), days)
    seen = np.isfinite(means).any(axis=1)
    span = np.maximum.accumulate(seen) & np.maximum.accumulate(seen[::-1])[::-1]
    years, dates, values = values.index[span], dates.to_numpy()[span], values.to_numpy()[span]
    means, seen, rows = means[span], seen[span], np.arange(span.sum())
    first = np.nan_to_num(means, nan=-np.inf).argmax(axis=1)
    found = pd.DataFrame(
        {
            "value": sign_of(tail) * means[rows, first],
            "start": dates[rows, first],
            "end": dates[rows, first + days - 1],
            "interpolated": days * _running_mean(np.isnan(values), days)[rows, first],
        },
        years,
    )[seen].reindex(years)
    found["interpolated"] = found["interpolated"].round().fillna(0).astype(int)
    if found.empty:
        return found.assign(gap_error=np.nan, left_out="")

    donors = _bridged(values[seen][_most_complete(values[seen])])
    their_extremes = _highest(_running_mean(donors, days))
    tolerance = MAX_GAP_ERROR * their_extremes.std()
    error = np.zeros(len(years))
    for row in np.flatnonzero((np.isnan(values) & np.isfinite(donors).any(axis=0)).any(axis=1)):
        cut = _highest(spell_means(np.where(np.isnan(values[row]), np.nan, donors), days))
        error[row] = np.sqrt(np.mean((cut - their_extremes) ** 2))

    # Suppose each missing day was hotter than the line across its gap, by a usual day's change.
    usual_change = np.nanstd(np.diff(donors))
    supposed = _running_mean(_bridged(values) + usual_change * np.isnan(values), days)
    at_peak = _highest(supposed) > means[rows, first] + 2 * tolerance + 1e-9
    left_out = np.select(
        [~seen, error > tolerance + 1e-9, at_peak],
        ["no data", "gaps in the season", "a gap at its peak"],
        "",
    )
    return found.assign(gap_error=error, left_out=left_out)


def _by_year_and_day(
    series: pd.Series, calendar: str, season: Season
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the dates and the values of the season, a row for each year and a column a day."""
    first, last = series.index[0].year - 1, series.index[-1].year + 1
    time = calendar_days(pd.Timestamp(first, 1, 1), pd.Timestamp(last, 12, 31), calendar)
    time = time[time.month.isin(season.months)]
    table = pd.DataFrame({"year": season.years(time), "date": time})
    table["day"] = table.groupby("year").cumcount()
    table["value"] = series.reindex(time).to_numpy(float)
    wide = table.pivot(index="year", columns="day")
    return wide["date"].astype("datetime64[ns]"), wide["value"].astype(float)


def _bridged(values: Array) -> Array:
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
