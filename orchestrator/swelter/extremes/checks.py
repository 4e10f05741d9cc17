"""Whether a fit describes its record, and what a reader of its numbers should know."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from swelter.climate.tails import sign_of
from swelter.extremes import wording
from swelter.extremes.fit import CONFIDENCE, EventNumbers, Fit
from swelter.extremes.gev import GEV, Array
from swelter.extremes.likelihood import SHAPE_BOUND, fit_gev
from swelter.extremes.preparation import PreparedSite
from swelter.extremes.yearly_record import GLOBAL_MEAN, YearlyRecord
from swelter.util.years import format_years

SIMULATIONS = 499
SIGNIFICANCE = 0.05
"""The p-value below which a check fails."""
MAX_CORRELATION = 0.4
"""A covariate that correlates more with the global mean may take part of the warming."""


@dataclass(frozen=True)
class Goodness:
    """Two tests of a fit, against records that are drawn from it and fitted in turn."""

    anderson_darling: float
    p_distribution: float
    """The share of those records that fit worse, by Anderson and Darling's statistic."""
    autocorrelation: float
    """The correlation of consecutive years' residuals. Resampling years assumes none."""
    p_autocorrelation: float
    """The share of those records that have more."""

    @classmethod
    def of(cls, fit: Fit, record: YearlyRecord, seed: int) -> Self:
        """Test a record's fit."""
        design = record.departures.to_numpy(float)
        values = sign_of(fit.tail) * record.extremes.to_numpy(float)
        consecutive = np.diff(record.extremes.index) == 1
        gumbel = np.random.default_rng(seed).gumbel(size=(SIMULATIONS, len(values)))
        drawn = fit.best.from_reduced(gumbel, design)
        refits, converged = fit_gev(drawn, design)
        observed = _statistics(fit.best, values, design, consecutive)
        simulated = _statistics(refits[converged], drawn[converged], design, consecutive)
        p = (1 + (simulated >= observed).sum(axis=1)) / (1 + converged.sum())
        return cls(observed[0, 0], p[0], observed[1, 0], p[1] if consecutive.any() else np.nan)


def _statistics(gev: GEV, values: Array, design: Array, consecutive: Array) -> Array:
    """Return Anderson and Darling's statistic and the autocorrelation, on ``(2, batch)``."""
    chance = np.clip(gev.exceedance(values, design), 1e-12, 1 - 1e-12)
    ordered, count = np.sort(chance, axis=1), chance.shape[1]
    weights = (2 * np.arange(count) + 1) / count
    distance = -count - (weights * np.log(ordered * (1 - ordered[:, ::-1]))).sum(axis=1)
    centred = chance - chance.mean(axis=1, keepdims=True)
    products = (centred[:, 1:] * centred[:, :-1])[:, consecutive].sum(axis=1)
    return np.stack([distance, products / max(consecutive.sum(), 1) / centred.var(axis=1)])


def ranked_years(fit: Fit, record: YearlyRecord) -> pd.DataFrame:
    """Return the fitted years as they would have been in the event's climate.

    Returns
    -------
    pandas.DataFrame
        By year: the ``adjusted`` value; its ``return_period`` by rank; and the ``expected`` value
        of that rank under the fit, with the 95% range ``expected_low`` to ``expected_high``.
    """
    sign, now = sign_of(fit.tail), fit.climate()
    shift = fit.best.location(now) - fit.best.location(record.departures.to_numpy(float))
    adjusted = record.extremes + sign * shift[0]
    rank, count = (sign * adjusted).rank(method="first", ascending=False).to_numpy(), len(adjusted)
    # Of n years, the chance of exceeding the k-th highest has a beta distribution.
    shares = np.array([0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])[:, None]
    periods = 1 / betaincinv(rank, count + 1 - rank, shares)
    middle, *bounds = sign * fit.best.level(periods, now)
    return pd.DataFrame(
        {
            "adjusted": adjusted,
            "return_period": periods[0],
            "expected": middle,
            "expected_low": np.minimum(*bounds),
            "expected_high": np.maximum(*bounds),
        }
    )


def cautions_on_data(prepared: PreparedSite) -> Iterator[str]:
    """Yield a sentence on each thing that the gaps and the covariates cost."""
    record, extremes, event = prepared.record, prepared.extremes, prepared.record.event
    if record.losses:
        lost = (record.table["left_out"] != "").sum()
        verb = "are" if lost > 1 else "is"
        yield f"{lost} of {len(record.table)} years {verb} left out: {record.losses}."
    gappy = extremes.index[extremes["left_out"] != ""].intersection(record.extremes.index)
    if records := [year for year in gappy if year != event]:
        yield f"Fitted despite gaps, as no whole year is as extreme: {format_years(records)}."
    if count := prepared.series.attrs["partial_days"]:
        yield f"On {count} days the mean over the grid lacks cells that it has on other days."
    departures = record.departures
    for name in departures.columns[1:]:
        if abs(r := departures[name].corr(departures[GLOBAL_MEAN])) > MAX_CORRELATION:
            yield (
                f"The covariate {name} follows the global mean (r = {r:.2f}). Holding it fixed "
                "may hide part of the warming: see `detrend`."
            )
    if prepared.series.attrs["units"] not in (*wording.TEMPERATURES, "unknown"):
        yield (
            "Warming is taken to shift the distribution without widening it. That is usual for "
            "temperature, but not for rain."
        )


def cautions_on_event(prepared: PreparedSite, named: bool) -> Iterator[str]:
    """Yield a sentence on each doubt about the event's observed value."""
    event, last = prepared.record.event, prepared.series.indexes["time"][-1]
    row = prepared.extremes.loc[event]
    if row["left_out"] and prepared.seasons.searched.years(pd.DatetimeIndex([last]))[0] == event:
        yield f"The data end on {last.day} {last:%B %Y}, so the event is the extreme so far."
    elif row["left_out"]:
        yield f"{event} has {row['left_out']}, so its true extreme may be beyond the event's value."
    if row["interpolated"]:
        yield f"Of the event's days, {row['interpolated']} had no value and are interpolated."
    if not named and (later := [y for y in prepared.extremes["value"].dropna().index if y > event]):
        yield (
            f"The event is that of {event}, since the data or the covariates of "
            f"{format_years(later)} are not complete enough."
        )


def cautions_on_fit(
    fit: Fit, goodness: Goodness, numbers: EventNumbers, years: int
) -> Iterator[str]:
    """Yield a sentence on each reason to doubt the fit or its numbers."""
    if years < wording.QUOTABLE_YEARS:
        yield (
            f"The record has {years} years, and a number that can be quoted needs "
            f"{wording.QUOTABLE_YEARS}. Its intervals are likely to be too narrow."
        )
    elif wording.too_far(numbers.return_period, years):
        yield (
            f"The event lies far beyond the other years: its fitted return period is over "
            f"{wording.REACH} times the record's length. Quote neither that nor the ratio."
        )
    if goodness.p_distribution < SIGNIFICANCE:
        yield (
            f"The distribution fits the years poorly (p = {goodness.p_distribution:.3f}). Look for "
            "false values, a moved station or a missing covariate."
        )
    if goodness.p_autocorrelation < SIGNIFICANCE:
        yield (
            f"Consecutive years depart from the fit alike (r = {goodness.autocorrelation:.2f}, "
            f"p = {goodness.p_autocorrelation:.3f}), so the intervals may be too narrow."
        )
    if abs(fit.best.shape[0]) >= SHAPE_BOUND:
        yield f"The shape is at its bound of {fit.best.shape[0]:g}, so the far tail is uncertain."
    if fit.failed > (1 - CONFIDENCE) / 5 * len(fit.resampled):
        yield f"{fit.failed} resamples could not be fitted, and are not in the intervals."
