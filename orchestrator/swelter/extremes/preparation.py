"""Applying a study's settings to one site's series: its season, event and yearly record."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import origin_of
from swelter.errors import DataError
from swelter.extremes import covariates
from swelter.extremes.maxima import Season, peak_month, yearly_extremes
from swelter.extremes.study import ExtremesStudy
from swelter.extremes.yearly_record import (
    GLOBAL_MEAN,
    YearlyRecord,
    given_extremes,
    require_event,
    shows_its_extreme,
)


@dataclass(frozen=True)
class ObservedEvent:
    """The observed event, which a climate model's variant looks for in its own weather."""

    variant: str
    event: int
    change: float
    return_period: float
    shares_gmst: bool = False
    """Whether the model's variant reads the same global mean."""


@dataclass(frozen=True)
class Seasons:
    """When a site's extremes are sought, and when they usually come."""

    searched: Season
    peak: Season
    """The months that further covariates go by."""

    @classmethod
    def of(cls, study: ExtremesStudy, site: str, series: xr.DataArray) -> Self:
        """Return the study's season, or else the year around the series' most extreme month."""
        if named := study.season(site):
            return cls(named, named)
        if series.attrs["spacing"] == "yearly":
            return cls(Season(), Season())
        month = peak_month(series, study.target.tail)
        year = Season.whole_year(month)
        place = year.months.index(month)
        return cls(year, Season(year.months[max(place - 1, 0) : place + 2], year.first_month))


def extremes_of(study: ExtremesStudy, series: xr.DataArray, season: Season) -> pd.DataFrame:
    """Return `yearly_extremes` of a daily series, or the values of a yearly one as they stand."""
    if series.attrs["spacing"] == "yearly":
        return given_extremes(series.to_series().astype(float).set_axis(series["time"].dt.year))
    extremes = yearly_extremes(series, study.target.days, season, study.target.tail)
    if extremes.empty:
        raise DataError(
            f"{origin_of(series)}: the season never has values for {study.target.days} days.",
            "Check `target.months` and `target.days`.",
        )
    return extremes


def covariates_for(
    study: ExtremesStudy,
    series: Mapping[str, xr.DataArray],
    peak: Season,
    year: int,
    ended: pd.Timestamp | None = None,
) -> dict[str, pd.Series]:
    """Return the smoothed global mean and each further covariate by year, if all reach ``year``."""
    yearly: dict[str, pd.Series] = {}
    for name, array in series.items():
        with _naming_source(array):
            if name == GLOBAL_MEAN:
                values = covariates.global_mean(
                    array.to_series(), year, ended, study.warming.smooth
                )
            else:
                block = study.covariates[name]
                values = covariates.seasonal_mean(
                    array.to_series(), block.months or peak.months, peak
                )
                covariates.require_year(values, year, f"The covariate {name}")
                if block.detrend:
                    values = covariates.detrended(values, yearly[GLOBAL_MEAN])
        yearly[name] = values
    return yearly


@dataclass(frozen=True)
class PreparedSite:
    """All that one site's fit rests on, in one variant of a study."""

    record: YearlyRecord
    seasons: Seasons
    change: float
    """By how many degC the cooler climate lies below the event's year."""
    extremes: pd.DataFrame
    """The yearly extremes as they were found, before any year was let in despite its gaps."""
    series: xr.DataArray

    @classmethod
    def of(
        cls,
        study: ExtremesStudy,
        site: str,
        series: xr.DataArray,
        others: Mapping[str, xr.DataArray],
        observed: ObservedEvent | None = None,
    ) -> Self:
        """Find a site's yearly extremes and its event, and join the covariates.

        Parameters
        ----------
        study, site, series
            The site's target on ``(time)``, without missing values.
        others
            The global mean, and then any further covariates.
        observed
            For a climate model, the event that it is compared with.

        Raises
        ------
        DataError
            If there are too few years, or the target or a covariate does not reach the event.
        """
        seasons, tail = Seasons.of(study, site, series), study.target.tail
        extremes = extremes_of(study, series, seasons.searched)
        if observed:
            # A run may end before the event. Its shift and its ratio are the same in any year.
            whole = extremes.index[extremes["left_out"] == ""]
            candidates = sorted(whole, key=lambda year: abs(year - observed.event))
        elif study.event:
            candidates = [study.event]
        else:
            candidates = [
                year for year in extremes.index[::-1] if shows_its_extreme(extremes, year, tail)
            ]
            candidates = [year for year in candidates if year in (study.fitted_years or candidates)]
        candidates = candidates or [extremes.index[-1]]
        with _naming_source(series):
            require_event(extremes, candidates[0], tail)
        event, yearly = _first_year_with_covariates(
            study, others, seasons.peak, extremes, candidates
        )
        with _naming_source(series):
            record = YearlyRecord.of(extremes, yearly, event, tail, study.fitted_years)
        with _naming_source(others[GLOBAL_MEAN]):
            change = (observed.change if observed else study.warming.change) or (
                covariates.warming_since_preindustrial(yearly[GLOBAL_MEAN], event)
            )
        return cls(record, seasons, change, extremes, series)

    @property
    def magnitude(self) -> float:
        """The extreme of the event's year."""
        return float(self.extremes.at[self.record.event, "value"])

    def describe(self) -> str:
        """Return what would be fitted, in a line."""
        years, lost = self.record.extremes.index, self.record.losses
        return (
            f"{len(years)} years in {years[0]}-{years[-1]}; the event of {self.record.event} is "
            f"{self.magnitude:.4g}, in a world {self.change:.2f} degC warmer"
            f"{f'; left out: {lost}' if lost else ''}"
        )


def _first_year_with_covariates(
    study: ExtremesStudy,
    others: Mapping[str, xr.DataArray],
    peak: Season,
    extremes: pd.DataFrame,
    candidates: list[int],
) -> tuple[int, dict[str, pd.Series]]:
    """Return the first of some years that every covariate reaches, or raise the first's error."""
    errors = []
    for year in candidates:
        ended = extremes.at[year, "end"]
        try:
            return int(year), covariates_for(
                study, others, peak, year, None if pd.isna(ended) else ended
            )
        except DataError as error:
            errors.append(error)
    raise errors[0]


@contextmanager
def _naming_source(series: xr.DataArray) -> Iterator[None]:
    """Put the name of a series' file before the cause of an error."""
    try:
        yield
    except DataError as error:
        raise error.within(origin_of(series)) from None
