"""The global mean and further covariates, as one value for each year of a record."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import AfterValidator, Field

from swelter.climate.annual_cycle import origin_of
from swelter.errors import DataError
from swelter.extremes.seasons import Season
from swelter.extremes.yearly_record import GLOBAL_MEAN
from swelter.options import OneOrMany, Options
from swelter.study.blocks import Name

SMOOTH_YEARS = 4
PREINDUSTRIAL = range(1880, 1900)
PUBLICATION_DELAY = pd.Timedelta(days=92)
"""How long before an event a monthly global mean may end, since it is published weeks later."""
_MIN_PRESENT = 2 / 3  # of the months or years in a mean


def _consecutive(months: tuple[int, ...]) -> tuple[int, ...]:
    if not months or sorted(months) != sorted(Season.of(months).months):
        raise ValueError(f"{list(months)} must name every month of a season once, as in [6, 7, 8]")
    return Season.of(months).months


Months = Annotated[
    tuple[Annotated[int, Field(ge=1, le=12)], ...],
    OneOrMany,
    AfterValidator(_consecutive),
]


class Covariate(Options):
    """A further series that the distribution follows, held at its value in the event's year."""

    data: Name
    """Its source: yearly, monthly, weekly or daily values."""
    variable: str | None = None
    """Its name there. By default the covariate's own."""
    months: Months | None = None
    """The months to average, in their last run that begins before the season ends. By default the
    target's ``months``, or else the three around its usual extreme."""
    detrend: bool = False
    """Take out the part that follows the global mean, so that this part counts as warming."""


@dataclass(frozen=True)
class Covariates:
    """The global mean and any further covariates as they were read, for any number of places."""

    series: Mapping[str, xr.DataArray]
    """On ``(time)``, the global mean first."""
    smooth: int = SMOOTH_YEARS
    further: Mapping[str, Covariate] = field(default_factory=dict)
    _yearly: dict[object, dict[str, pd.Series]] = field(default_factory=dict, repr=False)

    def by_year(
        self, peak: Season, year: int, ended: pd.Timestamp | None = None
    ) -> dict[str, pd.Series]:
        """Return the smoothed global mean and each further covariate, if all reach ``year``."""
        if (key := (peak, year, ended)) not in self._yearly:
            yearly: dict[str, pd.Series] = {}
            for name, array in self.series.items():
                try:
                    if name == GLOBAL_MEAN:
                        yearly[name] = global_mean(array.to_series(), year, ended, self.smooth)
                    else:
                        yearly[name] = self._further(name, peak, year, yearly[GLOBAL_MEAN])
                except DataError as error:
                    raise error.within(origin_of(array)) from None
            self._yearly[key] = yearly
        return self._yearly[key]

    def warming_in(self, yearly: Mapping[str, pd.Series], year: int) -> float:
        """Return `warming_since_preindustrial` of what `by_year` returned."""
        try:
            return warming_since_preindustrial(yearly[GLOBAL_MEAN], year)
        except DataError as error:
            raise error.within(origin_of(self.series[GLOBAL_MEAN])) from None

    def _further(self, name: str, peak: Season, year: int, gmst: pd.Series) -> pd.Series:
        block = self.further[name]
        values = seasonal_mean(self.series[name].to_series(), block.months or peak.months, peak)
        require_year(values, year, f"The covariate {name}")
        return detrended(values, gmst) if block.detrend else values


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
    early = smoothed.to_numpy()[np.isin(smoothed.index, PREINDUSTRIAL)]
    if len(early) < _MIN_PRESENT * len(PREINDUSTRIAL):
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
