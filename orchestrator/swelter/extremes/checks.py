"""Whether a fit describes its record: three tests, against records that are drawn from the fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri

from swelter.climate.extremes import sign_of
from swelter.extremes.fit import CONFIDENCE, Fit
from swelter.extremes.gev import GEV, Array
from swelter.extremes.likelihood import fit_gev, refit
from swelter.extremes.yearly_record import YearlyRecord

SIMULATIONS = 499
SIGNIFICANCE = {"p_distribution": 0.01, "p_autocorrelation": 0.01, "p_step": 0.03}
"""The p-values at which each test fails. Together they doubt at most 5% of sound records."""
MIN_SEGMENT = 5
"""The fewest years on either side of a step."""
_FAHRENHEIT = 5 / 9


@dataclass(frozen=True)
class Goodness:
    """The tests of a fit. Each p-value is the share of drawn records that do at least as badly."""

    anderson_darling: float
    p_distribution: float
    autocorrelation: float
    """The correlation of consecutive years' residuals. Resampling years assumes none."""
    p_autocorrelation: float
    step_year: int
    """The first year after the likeliest step."""
    p_step: float
    step: float = np.nan
    """Its size in the target's units, if its test fails."""
    change_with_step: float = np.nan
    """The change in intensity, once that step is fitted too."""

    @classmethod
    def of(cls, fit: Fit, record: YearlyRecord, seed: int, magnitude: float, change: float) -> Self:
        """Test a record's fit. The drawn records are rounded as it is, and fitted in turn."""
        design, sign, years = record.departures, sign_of(fit.tail), record.years
        values, consecutive = sign * record.values, np.diff(years) == 1
        gumbel = np.random.default_rng(seed).gumbel(size=(SIMULATIONS, len(values)))
        drawn = _rounded_like(values, fit.best.from_reduced(gumbel, design))
        # Rounding may take a value beyond the fit's bound. A Gumbel distribution has none.
        start = GEV(
            fit.best.intercept, fit.best.slopes, fit.best.scale, np.zeros(1), fit.best.scales
        )
        refits, converged = refit(start, drawn, design, np.ones((1, len(values))))
        steps = step_patterns(design)
        observed, where = _statistics(fit.best, values, design, consecutive, steps)
        simulated, _ = _statistics(refits[converged], drawn[converged], design, consecutive, steps)
        p = (1 + (simulated >= observed).sum(axis=1)) / (1 + converged.sum())
        year, sizes = int(years[MIN_SEGMENT + where[0]]), []
        if p[2] <= SIGNIFICANCE["p_step"]:
            with_step = np.column_stack([design, years >= year])
            if gev := fit_gev(values, with_step, scales=fit.best.scales):
                level, changes = sign * magnitude, np.eye(with_step.shape[1])[[-1, 0]]
                sizes = sign * (level - gev.moved(level, changes * [[-1], [-change]])[0])
        p[1] = p[1] if consecutive.any() else np.nan
        return cls(observed[0, 0], p[0], observed[1, 0], p[1], year, p[2], *sizes)

    def fails(self, p_value: str) -> bool:
        """Say whether the test with this p-value fails."""
        return bool(getattr(self, p_value) <= SIGNIFICANCE[p_value])


def step_patterns(covariates: Array) -> Array:
    """Return, on ``(year, step)``, each unit step less its fit by the covariates."""
    count = len(covariates)
    steps = np.arange(count)[:, None] >= np.arange(MIN_SEGMENT, count - MIN_SEGMENT + 1)
    basis, _ = np.linalg.qr(np.column_stack([np.ones(count), covariates]))
    return steps - basis @ (basis.T @ steps)


def _rounded_like(values: Array, drawn: Array) -> Array:
    """Round drawn records as a real one is: in those years that are, if they are most of them.

    Ties look like a poor fit otherwise. Whole degrees Fahrenheit are often rounded again in degC.
    """
    finest = max(np.diff(np.unique(values)).min(), 0.01)
    lattices = [(1.0, 0.0, 0.002), (_FAHRENHEIT, 0.0, 0.051), (0.5, 0.0, 0.002)]
    for width, origin, tolerance in sorted([*lattices, (finest, values[0], 0.002)], reverse=True):
        rounded = np.abs((values - origin + width / 2) % width - width / 2) < tolerance
        if rounded.mean() >= 0.45:
            return np.where(rounded, origin + width * np.round((drawn - origin) / width), drawn)
    return drawn


def _statistics(
    gev: GEV, values: Array, design: Array, consecutive: Array, steps: Array
) -> tuple[Array, Array]:
    """Return the three statistics on ``(3, batch)``, and which step is the likeliest in each."""
    chance = np.clip(gev.exceedance(values, design), 1e-12, 1 - 1e-12)
    ordered, count = np.sort(chance, axis=1), chance.shape[1]
    weights = (2 * np.arange(count) + 1) / count
    distance = -count - (weights * np.log(ordered * (1 - ordered[:, ::-1]))).sum(axis=1)
    centred = chance - chance.mean(axis=1, keepdims=True)
    products = (centred[:, 1:] * centred[:, :-1])[:, consecutive].sum(axis=1)
    correlation = products / max(consecutive.sum(), 1) / centred.var(axis=1)
    scores = ndtri(chance).clip(-3.5, 3.5)
    lengths = np.maximum(np.linalg.norm(steps, axis=0), 1e-6)
    rises = np.abs(np.einsum("by,ys->bs", scores, steps)) / lengths / scores.std(axis=1)[:, None]
    return np.stack([distance, correlation, rises.max(axis=1)]), rises.argmax(axis=1)


def ranked_years(fit: Fit, record: YearlyRecord) -> pd.DataFrame:
    """Return the fitted years as they would have been in the event's climate.

    Returns
    -------
    pandas.DataFrame
        By year: the ``adjusted`` value; its ``return_period`` by rank; and the ``expected`` value
        of that rank under the fit, with the 95% range ``expected_low`` to ``expected_high``.
    """
    sign = sign_of(fit.tail)
    adjusted = fit.best.moved(sign * record.values, -record.departures)[0]
    rank, count = np.argsort(np.argsort(-adjusted, kind="stable")) + 1, len(adjusted)
    # Of n years, the chance of exceeding the k-th highest has a beta distribution.
    shares = np.array([0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])[:, None]
    periods = 1 / betaincinv(rank, count + 1 - rank, shares)
    middle, *bounds = sign * fit.best.level(periods, fit.climate())
    columns = {
        "adjusted": sign * adjusted,
        "return_period": periods[0],
        "expected": middle,
        "expected_low": np.minimum(*bounds),
        "expected_high": np.maximum(*bounds),
    }
    return pd.DataFrame(columns, record.years)
