"""The CO2 concentration of each season."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.calendar import season_year
from swelter.errors import DataError
from swelter.util.years import format_years

EXTRAPOLATION_YEARS = 10


def season_co2(
    co2: xr.DataArray, years: Collection[int], months: Collection[int]
) -> tuple[pd.Series, list[str]]:
    """Return the season's mean CO2 in ppm by year, and a sentence on each kind of estimate.

    Seasons before the record are extrapolated linearly from its first ten. The season after the
    last complete one gets that one's mean plus the last yearly rise. A season with a hole in the
    record is NaN.
    """
    observed = _complete_seasons(co2.to_series().dropna().astype(float), months)
    origin = co2.attrs.get("origin", "co2")
    if len(observed) < 2:
        raise DataError(
            f"{origin}: CO2 covers fewer than two whole seasons.", "Give a longer record."
        )
    first, last = observed.index[0], observed.index[-1]
    if late := [year for year in years if year > last + 1]:
        raise DataError(
            f"{origin}: the last whole season of CO2 is {last}, too early for "
            f"{format_years(late)}.",
            f"Give a newer record, or end the study by {last + 1}.",
        )

    means, notes = observed.reindex(sorted(years)), []
    if early := [year for year in means.index if year < first]:
        opening = observed.iloc[:EXTRAPOLATION_YEARS]
        means[early] = np.polyval(np.polyfit(opening.index, opening, 1), early)
        notes.append(
            f"The CO2 record begins in {first}; {format_years(early)} was extrapolated linearly "
            f"from its first {len(opening)} seasons."
        )
    if last + 1 in means.index:
        rise = (observed.iloc[-1] - observed.iloc[-2]) / (last - observed.index[-2])
        means[last + 1] = observed.iloc[-1] + rise
        notes.append(f"CO2 in {last + 1} is that of {last} plus the last yearly rise.")
    return means, notes


def _complete_seasons(co2: pd.Series, months: Collection[int]) -> pd.Series:
    time = pd.DatetimeIndex(co2.index)
    if time.year.is_unique:  # yearly means, as scenarios give them
        return pd.Series(co2.to_numpy(), index=time.year)
    monthly = co2[time.month.isin(months)].resample("MS").mean().dropna()
    seasons = monthly.groupby(season_year(pd.DatetimeIndex(monthly.index), months))
    return seasons.mean()[seasons.count() == len(months)]
