"""Models from fits: each forecaster alone, and the blend of them all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from swelter.extension.forecaster import Array
from swelter.forecasting.mixture import Mixture, Part
from swelter.forecasting.problem import Problem, scored_rows
from swelter.forecasting.refit import Fit
from swelter.forecasting.study import BLEND

SUM_TO_ONE = 1e4
"""The weight of the equation that makes the shares sum to 1."""


def mixtures(problem: Problem, fits: Sequence[Fit], level: float) -> list[Mixture]:
    """Return the blend, then a model of each forecaster, each for all leads.

    Weights and first errors come from rolling-origin forecasts of the training years. The
    validation years chose the predictors, so their errors would flatter.
    """
    names = dict.fromkeys(fit.forecaster.name for fit in fits)
    chosen = {BLEND: list(fits)} | {n: [f for f in fits if f.forecaster.name == n] for n in names}
    return [_mixture(problem, name, own, level) for name, own in chosen.items()]


def blend_weights(forecasts: Array, target: Array, weights: Array) -> Array:
    """Return the shares, at least 0 and summing to 1, that best mix ``(week, forecaster)``."""
    root = np.sqrt(weights / weights.sum())
    system = np.vstack([forecasts * root[:, None], np.full(forecasts.shape[1], SUM_TO_ONE)])
    shares = nnls(system, np.append(target * root, SUM_TO_ONE))[0]
    return shares / shares.sum()


def _mixture(problem: Problem, name: str, fits: Sequence[Fit], level: float) -> Mixture:
    parts, errors = [], {}
    for lead in sorted({fit.lead for fit in fits}):
        at_lead, rows = [fit for fit in fits if fit.lead == lead], scored_rows(problem.folds(lead))
        target, weights = (each[rows, 0] for each in problem.targets([lead]))
        hindcasts = np.column_stack([fit.hindcast for fit in at_lead])
        shares = blend_weights(hindcasts, target, weights)
        parts += [Part(fit, float(s)) for fit, s in zip(at_lead, shares, strict=True) if s > 0]
        valid = problem.record.weeks[rows] + lead
        spread = problem.record.trend.spread(problem.region, valid)
        error = (target - hindcasts @ shares) * problem.scale / spread
        errors[lead] = pd.Series(error, valid)[weights > 0]
    return Mixture(name, problem.region, tuple(parts), errors, level, problem.years.test[0])
