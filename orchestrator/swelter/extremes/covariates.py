"""The global mean and further covariates, as one value for each year of a record."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from swelter.errors import DataError
from swelter.extremes.maxima import Season

SMOOTH_YEARS = 4
PREINDUSTRIAL = range(1880, 1900)
PUBLICATION_DELAY = pd.Timedelta(days=92)
"""How long before an event a monthly global mean may end, since it is published weeks later."""
_MIN_PRESENT = 2 / 3  # of the months or years in a mean


def by_year(series: pd.Series) -> pd.Series | None:
    """Return a series indexed by year if it has no more than one value a year, or else None."""
    if not isinstance(series.index, pd.DatetimeIndex):
        return series.dropna().astype(float).sort_index()
    known = series.dropna().astype(float)
    return known.set_axis(known.index.year) if known.index.year.is_unique else None


def _by_month(series: pd.Series) -> pd.Series:
    """Return monthly means, indexed by the months since January of year 0."""
    known = series.dropna().astype(float)
    return known.groupby(12 * known.index.year + known.index.month - 1).mean()


def _mean_of_months(
    monthly: pd.Series, years: Collection[int], months: Collection[int]
) -> pd.Series:
    """Return each year's mean over months that are counted from its January, which is 0."""
    wanted = 12 * np.array(years)[:, None] + np.array(months)
    table = pd.DataFrame(monthly.reindex(wanted.ravel()).to_numpy().reshape(wanted.shape), years)
    return table.mean(axis=1)[table.notna().mean(axis=1) >= _MIN_PRESENT - 1e-9]


def global_mean(
    series: pd.Series, event: int, ended: pd.Timestamp | None = None, smooth: int = SMOOTH_YEARS
) -> pd.Series:
    """Return the global mean temperature by year, smoothed, in the units and baseline given.

    The running mean is centred: 4 years are the two before, the year itself and the next. At either
    end of the record it takes the years that there are. A year that monthly data do not yet
    complete gets the mean of their last twelve months.

    Parameters
    ----------
    series
        Indexed by year, or by date with yearly, monthly or daily values.
    event, ended
        The event's year and, if known, its last day.
    smooth
        The years in the running mean.

    Raises
    ------
    DataError
        If the series does not reach the event.
    """
    yearly = by_year(series)
    if yearly is None:
        monthly, last = _by_month(series), series.dropna().index[-1] + pd.offsets.MonthEnd(0)
        yearly = _mean_of_months(monthly, range(monthly.index[0] // 12, last.year), range(12))
        latest = monthly.loc[monthly.index[-1] - 11 :].mean()
        if ended is not None and ended - last > PUBLICATION_DELAY:
            raise _ends_early("The global mean", f"{last:%B %Y}", f"{ended:%B %Y}")
        yearly.loc[last.year] = latest
        if ended is not None and event == last.year + 1:
            yearly.loc[event] = latest
    require_year(yearly, event, "The global mean")
    every_year = yearly.reindex(range(yearly.index[0], yearly.index[-1] + 1))
    return every_year.rolling(smooth, center=True, min_periods=1).mean()[yearly.index]


def warming_since_preindustrial(smoothed: pd.Series, event: int) -> float:
    """Return by how many degC the event's year stands above the mean of 1880-1899."""
    early = smoothed.reindex(PREINDUSTRIAL)
    if early.notna().mean() < _MIN_PRESENT:
        raise DataError(
            f"The global mean begins in {smoothed.index[0]}, so it does not say how much warmer "
            f"{event} was than 1880-1899.",
            "Give a longer series, or that warming in degC as `warming.change`.",
        )
    change = float(smoothed[event] - early.mean())
    if change <= 0:
        raise DataError(
            f"By the global mean, {event} was no warmer than 1880-1899.",
            "Check the series, or choose the cooler climate with `warming.change`.",
        )
    return change


def seasonal_mean(series: pd.Series, months: Collection[int], season: Season) -> pd.Series:
    """Return a covariate by year: as it is if it is yearly, or else its mean over some months.

    The months are their latest run that begins before the year's ``season`` is over, so December
    to February is the winter before a northern summer.
    """
    if (yearly := by_year(series)) is not None:
        return yearly
    run, monthly = Season.of(months).months, _by_month(series)
    # For a whole year, stopping at November keeps a winter with the year that it ends in.
    last = 11 if len(season.months) == 12 else season.months[-1]
    ends = last - 1 - 12 * (last >= season.first_month > 1 and len(season.months) < 12)
    begins = ends - (ends - run[0] + 1) % 12
    years = range(monthly.index[0] // 12, monthly.index[-1] // 12 + 3)
    return _mean_of_months(monthly, years, [begins + (month - run[0]) % 12 for month in run])


def detrended(yearly: pd.Series, gmst: pd.Series) -> pd.Series:
    """Return a covariate less its least-squares slope on the global mean."""
    return (yearly - gmst * yearly.cov(gmst) / gmst.reindex(yearly.index).var()).dropna()


def require_year(yearly: pd.Series, event: int, name: str) -> None:
    """Refuse a covariate that has no value for the event's year."""
    if len(yearly) and yearly.index[-1] < event:
        raise _ends_early(name, str(yearly.index[-1]), str(event))
    if event not in yearly.index:
        raise DataError(
            f"{name} has no value for {event}, the event's year.", "Give data that include it."
        )


def _ends_early(name: str, end: str, event: str) -> DataError:
    return DataError(
        f"{name} ends in {end}, before the event of {event}.",
        "Give a newer edition (`swelter fetch` updates downloads), or add your own "
        "estimate to a copy of it.",
    )
