"""Intervals and probabilities from the errors that are known when a forecast is issued."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from swelter.climate.annual_cycle import Array
from swelter.climate.weekly import WEEKS_A_YEAR, in_season, week_of, weeks_apart

SMOOTHING_WEEKS = 3
"""The standard deviation of the Gaussian that gathers the errors of a time of year."""
PRIOR_WEEKS = 30
"""The whole year's errors count as so many of each season's, which steadies a short record."""


@dataclass(frozen=True)
class Outlook:
    """What past errors say of some forecasts, in units of the errors' seasonal spread."""

    half_width: Array
    """The conformal quantile of their sizes, ``(forecast, cell)``; NaN if they are too few."""
    below: Array
    """The probability of an error below each threshold, ``(threshold, forecast, cell)``."""
    crps: Array
    """The continuous ranked probability score of the error that came, ``(forecast, cell)``."""


def seasonal_moments(errors: Array, days: pd.DatetimeIndex, spread: Array) -> Array:
    """Return the errors' mean and standard deviation in K, ``(2, week of the year, cell)``.

    Parameters
    ----------
    errors
        ``(week, cell)`` in K, with NaN where there is none.
    days
        The first day of each week.
    spread
        That of the residuals, ``(week of the year, cell)``, which gives the cycle's first guess.
    """
    scaled = errors / in_season(spread, days)
    known, scaled = np.isfinite(scaled), np.nan_to_num(scaled)
    season = week_of(days + pd.Timedelta(days=3)) % WEEKS_A_YEAR
    kernel = np.exp(-0.5 * (weeks_apart() / SMOOTHING_WEEKS) ** 2)[:, season]
    kernel += PRIOR_WEEKS / len(errors)
    mean, square = (
        kernel @ each / np.maximum(kernel @ known, 1e-9) for each in (scaled, scaled**2)
    )
    return np.stack([mean, np.sqrt(np.maximum(square - mean**2, 1e-12))]) * spread


def outlook(
    errors: pd.DataFrame, arrived: Array, level: float, thresholds: Array, outcome: Array
) -> Outlook:
    """Take the errors that had arrived as the distribution of each forecast's error.

    Parameters
    ----------
    errors
        One lead's, ``(week, cell)``, by the last step of their weeks, which ascend.
    arrived
        For each forecast, the last step whose temperature was known.
    level
        The share of errors that the interval should hold.
    thresholds, outcome
        ``(threshold, forecast, cell)`` and ``(forecast, cell)``, as errors of those forecasts.
    """
    history = np.ascontiguousarray(errors.to_numpy(np.float32).T)
    past = history[:, :0]
    made = Outlook(*(np.full(each.shape, np.nan) for each in (outcome, thresholds, outcome)))
    for row, weeks in enumerate(errors.index.searchsorted(arrived, side="right")):
        if not weeks:
            continue
        # NaN goes last. A stable sort is quick to add a week to those that are in order.
        past = past if past.shape[1] <= weeks else history[:, :0]
        past = np.sort(np.hstack([past, history[:, past.shape[1] : weeks]]), kind="stable")
        count = np.isfinite(past).sum(axis=1)
        rank = np.ceil((count + 1) * level - 1e-9).astype(int)
        enough = np.where(rank <= count, 1, np.nan)
        made.half_width[row] = enough * _size_at_rank(past, count, rank)
        # The half keeps a probability from reaching 0 or 1.
        lower = (past < thresholds[:, row, :, None].astype(np.float32)).sum(axis=-1, dtype=np.int32)
        made.below[:, row] = enough * (lower + 0.5) / (count + 1)
        # The score is twice the mean quantile loss of the sorted errors.
        excess, size = past - outcome[row, :, None].astype(np.float32), count.clip(1)
        excess[np.isnan(excess)] = 0
        loss = excess.clip(0).sum(axis=1) - excess @ (np.arange(weeks, dtype="f") + 0.5) / size
        made.crps[row] = enough * 2 * loss / size
    made.below[np.isnan(thresholds)] = np.nan
    made.crps[np.isnan(outcome)] = np.nan
    return made


def _size_at_rank(ordered: Array, count: Array, rank: Array) -> Array:
    """Return each row's ``rank``-th smallest absolute value, of its first ``count`` ascending ones.

    The smallest values lie side by side, so it is the least reach of any run of that length.
    """
    spare = (count - rank).clip(0)
    first = np.minimum(np.arange(spare.max() + 1), spare[:, None])
    last = (first + rank[:, None] - 1).clip(max=ordered.shape[1] - 1)
    low, high = (np.take_along_axis(ordered, each, axis=1) for each in (first, last))
    return np.maximum(-low, high).min(axis=1)
