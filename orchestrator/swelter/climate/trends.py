"""The linear trend in a yearly count of extreme days."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

MIN_YEARS = 3


@dataclass(frozen=True)
class Trend:
    """A slope and its interval, in counts per decade. All NaN with under three years."""

    slope: float
    low: float
    high: float
    p_value: float
    """Two-sided, against no trend."""
    years: int
    """How many years it rests on."""


def linear_trend(
    years: ArrayLike, counts: ArrayLike, *, since: int | None = None, confidence: float = 0.95
) -> Trend:
    """Fit a least-squares line to yearly counts, and test its slope with Student's t.

    Years before ``since`` and NaN counts are left out. Pass NaN for a season with many missing
    days, which would count low. The test takes years to be independent, so it is too ready to
    find a trend in counts that swing over decades.
    """
    x, y = np.asarray(years, dtype=float), np.asarray(counts, dtype=float)
    kept = np.isfinite(y) & (x >= (-np.inf if since is None else since))
    n = int(kept.sum())
    if n < MIN_YEARS:
        return Trend(np.nan, np.nan, np.nan, np.nan, n)
    if np.ptp(y[kept]) == 0:
        return Trend(0.0, 0.0, 0.0, 1.0, n)
    (slope, _), covariance = np.polyfit((x[kept] - x[kept].mean()) / 10, y[kept], 1, cov=True)
    error = np.sqrt(covariance[0, 0])
    half = stdtrit(n - 2, (1 + confidence) / 2) * error
    with np.errstate(divide="ignore"):
        p_value = 2 * stdtr(n - 2, -abs(slope) / error)
    return Trend(float(slope), float(slope - half), float(slope + half), float(p_value), n)
