"""Whether two forecasts differ: their errors on the same weeks, and over the same seeds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from swelter.forecast.scoring.skill import BLOCK_WEEKS, MIN_BLOCKS

LEVEL = 0.9


class Difference(NamedTuple):
    """One forecast's RMSE less another's, in K."""

    difference: float
    low: float
    high: float
    """The 90% interval, over both weeks and seeds."""
    p_value: float
    """Two-sided."""
    seed_spread: float
    """The standard deviation of one run's RMSE from seed to seed. NaN with one seed."""
    weeks: int
    seeds: int


def paired_difference(ours: pd.DataFrame, theirs: pd.DataFrame) -> Difference:
    """Compare two forecasts' squared errors, with a row for each week and a column for each seed.

    The index is the week's first day. The test is that of Diebold and Mariano (1995). Its variance
    has two parts: that of the means of blocks of weeks, and that of the mean over the seeds. Their
    degrees of freedom are joined by Satterthwaite's rule.
    """
    rmse = [np.sqrt(each.mean()) for each in (ours, theirs)]
    excess = ours.mean(axis="columns") - theirs.mean(axis="columns")
    # A difference of mean squares, over the sum of their roots, is the difference of the roots.
    scale = float(np.sqrt(ours.to_numpy().mean()) + np.sqrt(theirs.to_numpy().mean())) or 1.0
    difference = float(excess.mean()) / scale
    days = pd.DatetimeIndex(excess.index)
    blocks = (excess - excess.mean()).groupby((days - days.min()).days // (7 * BLOCK_WEEKS)).sum()
    seeds = ours.shape[1]
    spread = float(np.sqrt(np.mean([each.var() for each in rmse]))) if seeds > 1 else np.nan
    if len(blocks) < MIN_BLOCKS:
        return Difference(difference, np.nan, np.nan, np.nan, spread, len(excess), seeds)

    parts = [(blocks.var() * len(blocks) / len(excess) ** 2, len(blocks) - 1)]
    if seeds > 1:
        parts.append(((ours.mean() - theirs.mean()).var() / seeds, seeds - 1))
    variance = sum(part for part, _ in parts)
    if not variance:  # the very same forecasts
        return Difference(difference, difference, difference, 1.0, spread, len(excess), seeds)
    student = stats.t(variance**2 / sum(part**2 / freedom for part, freedom in parts))
    error = np.sqrt(variance) / scale
    half = student.ppf((1 + LEVEL) / 2) * error
    p_value = 2 * student.sf(abs(difference) / error)
    bounds = difference - half, difference + half
    return Difference(difference, *bounds, p_value, spread, len(excess), seeds)
