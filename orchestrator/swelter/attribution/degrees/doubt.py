"""What the regression's intervals hold: draws of every way in which its parts could be wrong.

- Coefficients: a jackknife over the folds for the flow, and over the years for the slopes.
- What the fields cannot tell apart: how much of them is the place's own heat, and how much of their
  trend is the rise.
- What the model misses on those very days: some of what is unexplained is circulation, and the soil
  acts through more than its inputs show.

No record can measure the last kind. Its sizes were set on planted climates of many kinds.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from swelter.attribution.degrees.inputs import CIRCULATION, FOLDS, TREND
from swelter.attribution.degrees.parts import RESAMPLES, Array, Misses
from swelter.attribution.study import AttributionStudy
from swelter.extension import LandProxy
from swelter.util.seeds import derive_seed

LAGS = 31
"""The residual's autocovariance is kept for so many days."""
MISSED_SHARE, UNSEEN_FLOW_SHARE, MAX_MISSED_SHARE = 0.06, 0.3, 0.5
"""Shares of the residual variance that are circulation: at least; at most so much more, where past
heat shows that the fields lack some of the flow; and at most in all."""
UNEXPLAINED_ERROR = 0.1
"""The circulation's error, as a fraction of what is unexplained on the days."""
SOIL_ERRORS, PROXY_ERRORS = (0.13, 0.12), (0.25, 0.4)
"""The soil's error: as a fraction of its part, and in each season of its standard deviation. An
index of the rain shows much less of the soil than its moisture does."""
FORCING_SCATTER = {"co2": 8, "year": 6}
"""The world's temperature strays by about 0.1 K from these series: so many ppm, or years."""


def missed_share(omitted: float, misfit: float) -> float:
    """Return the share of the residual variance that is expected to be circulation.

    ``omitted`` is what the flow of days that the study leaves out explains, and ``misfit`` is
    `Lift.misfit`.
    """
    return min(MISSED_SHARE + omitted + UNSEEN_FLOW_SHARE * (1 - 1 / misfit), MAX_MISSED_SHARE)


def weights(
    fitted: Mapping[str, Any], shares: Array, drivers: list[str], study: AttributionStudy
) -> Array:
    """Return `Parts.weights` for the terms that `Regression` makes.

    These are the fitted ones; each driver's change by cross-fitting; each fold's departure of the
    flow; and the residual. ``shares`` are the drivers' `Terms.shares`.
    """
    rng = np.random.default_rng(derive_seed(study.seed, "degrees doubt"))
    leak, rise, land, unexplained = _normal(rng, 4).T
    folds = _normal(rng, FOLDS)
    missed = fitted["missed_share"] * np.append(0, rng.uniform(0, 2, RESAMPLES))
    variances, directions = np.linalg.eigh(fitted["covariance"])
    root = (directions * np.sqrt(variances.clip(min=0))) @ directions.T  # the same on any machine
    slopes = fitted["slope"] + _normal(rng, len(root)) @ root
    drawn = slopes[..., None] * shares

    # Each of these moves degrees between the circulation, which is first, and the other drivers.
    moved = (fitted["leak_sd"] * leak)[:, None, None] * drawn[0]
    if study.land:
        column = drivers.index("land")
        moved[..., column] += _land_errors(study.land)[0] * np.outer(land, drawn[0, :, column])
    moved[..., 0] = 0
    drawn -= moved
    drawn[..., 0] += moved.sum(axis=-1)
    drawn[:, TREND, 0] += fitted["rise_sd"] * rise
    if study.forcing:
        drawn[:, TREND, drivers.index("forcing")] -= fitted["rise_sd"] * rise

    residual = missed + UNEXPLAINED_ERROR * unexplained + fitted["leak_sd"] * leak
    further = np.zeros((len(drawn), folds.shape[1] + 1, len(drivers)))
    further[..., 0] = np.column_stack([slopes[0, CIRCULATION] * folds, residual])
    changes = np.tile(np.eye(len(drivers)), (len(drawn), 1, 1))
    return fitted["scale"] * np.hstack([drawn, changes, further])


def misses(
    fitted: Mapping[str, Any],
    drivers: list[str],
    steps: np.ndarray,
    year: np.ndarray,
    study: AttributionStudy,
) -> Misses:
    """Draw the errors that no term shows, for the days with these ``steps`` and years."""
    rng = np.random.default_rng(derive_seed(study.seed, "degrees misses"))
    flow, land, warming = fitted["scale"] * _normal(rng, 3).T
    to_driver = dict(zip(drivers, np.eye(len(drivers)), strict=True))
    circulation, share = to_driver["circulation"], fitted["missed_share"]
    daily = np.outer(np.sqrt(share * (1 - share)) * flow, circulation)
    seasonal = np.zeros_like(daily)
    if study.land:
        size = _land_errors(study.land)[1] * fitted["land_sd"]
        seasonal += np.outer(size * land, to_driver["land"] - circulation)
    if study.forcing:
        scatter = FORCING_SCATTER.get(study.forcing.variable, 0) / fitted["trend_sd"]
        size = scatter * fitted["slope"][TREND]
        seasonal += np.outer(size * warming, to_driver["forcing"] - circulation / 2)

    # Bartlett's taper keeps every variance positive. A target's days are then averaged.
    tapered = fitted["autocovariance"] * (1 - np.arange(LAGS) / LAGS)
    mean = np.full(study.target.days, 1 / study.target.days)
    both_ways = np.convolve(np.append(tapered[:0:-1], tapered), np.convolve(mean, mean))
    folded = 2 * both_ways[len(both_ways) // 2 :]
    folded[0] /= 2
    return Misses(steps, year, folded, daily, seasonal)


def _land_errors(land: LandProxy) -> tuple[float, float]:
    return SOIL_ERRORS if all(name.startswith("swvl") for name in land.variables) else PROXY_ERRORS


def _normal(rng: np.random.Generator, count: int) -> Array:
    """Return ``(resample, count)``: zeros for the estimate, then draws of mean 0 and variance 1."""
    draws = rng.normal(size=(RESAMPLES, count))
    return np.vstack([np.zeros(count), (draws - draws.mean(axis=0)) / draws.std(axis=0)])
