"""The return period, probability ratio and change in intensity of any run of days."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.calendar import calendar_days, calendar_of
from swelter.climate.tails import Tail
from swelter.errors import DataError
from swelter.extremes import wording
from swelter.extremes.covariates import global_mean, warming_since_preindustrial
from swelter.extremes.fit import RESAMPLES, EventNumbers
from swelter.extremes.maxima import Season, peak_month, spell_means, yearly_extremes
from swelter.extremes.yearly_record import GLOBAL_MEAN, YearlyRecord

TWO_QUESTIONS = (
    "The drivers' degrees say what made these particular days depart from the reference years' "
    "normal; these three numbers say how warming since 1880-1899 has changed all spells of this "
    "length, whatever weather brings them."
)
"""How these numbers differ from an attribution study's degrees, to be shown beside both."""


@dataclass(frozen=True)
class Rarity:
    """What a record says of an event: its numbers, or why there are none."""

    numbers: EventNumbers | None
    """Each with its 95% interval. ``numbers.table()`` lists them."""
    sentence: str
    """The result in words that can be quoted, or the reason why there is none."""
    method: str = ""
    """The years and the cooler climate that the numbers rest on."""


def rarity_of(
    daily: xr.DataArray,
    gmst: pd.Series,
    start: date,
    end: date,
    *,
    tail: Tail = "hot",
    months: Collection[int] | None = None,
    seed: int = 0,
) -> Rarity:
    """Say how rare a run of days was, and how global warming changed such spells.

    The event's mean temperature is set against each year's most extreme spell of the same length,
    as a study of ``kind: extremes`` does with its defaults. It takes about 0.2 s.

    Parameters
    ----------
    daily
        The site's whole record in degC, not anomalies, on ``(time)``. It may have gaps, or hold
        only a season.
    gmst
        The global mean temperature in degC, not smoothed, from 1880 on. Indexed by year, or by
        date with yearly or monthly values.
    start, end
        The event's first and last day.
    tail
        ``hot`` or ``cold``.
    months
        The season whose extremes the event is compared with, widened if the event lies outside
        it. By default the whole year.
    seed
        Of the resampled years.

    Returns
    -------
    Rarity
        Data that cannot answer raise no error: ``numbers`` is None, and ``sentence`` says why.
    """
    days = calendar_days(pd.Timestamp(start), pd.Timestamp(end), calendar_of(daily))
    values = daily.to_series().reindex(days).to_numpy(float)
    magnitude = spell_means(values[None], len(days)).item() if len(days) else np.nan
    if np.isnan(magnitude):
        return Rarity(
            None, "Too many of the event's days lack a temperature to say how rare it was."
        )
    if months is None:
        season = Season.whole_year(peak_month(daily, tail))
    else:
        season = Season.of({*months, *days.month})
    event, *others = np.unique(season.years(days)).tolist()
    if others:
        return Rarity(None, "The event spans two years' seasons, so it has no return period.")
    try:
        smoothed = global_mean(gmst, event, days[-1])
        change = warming_since_preindustrial(smoothed, event)
        extremes = yearly_extremes(daily, len(days), season, tail)
        record = YearlyRecord.of(extremes, {GLOBAL_MEAN: smoothed}, event, tail)
        numbers = record.fit(RESAMPLES, seed).numbers(magnitude, change)
    except DataError as error:
        return Rarity(None, f"No return period can be given. {error.cause}")
    years = record.extremes.index
    subject = "This day" if len(days) == 1 else f"This {len(days)}-day spell"
    subject += f", at {wording.degrees(magnitude)},"
    sentence = wording.sentence(subject, numbers, change, len(years), tail)
    if len(years) < wording.QUOTABLE_YEARS:
        return Rarity(None, sentence)
    method = (
        f"From the extremes of {len(years)} years in {years[0]}-{years[-1]}, against a world "
        f"{wording.degrees(change)} cooler than in {event}, with 95% intervals."
    )
    return Rarity(
        numbers, sentence, f"{method} Left out: {record.losses}." if record.losses else method
    )
