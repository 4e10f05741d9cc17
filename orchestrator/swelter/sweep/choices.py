"""Which choice matters: an analysis of variance of a sweep's estimates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

ROUNDING = 1e-9
"""Estimates whose spread is under this part of their size are the same number."""


def variance_shares(values: pd.Series, levels: pd.DataFrame) -> pd.Series:
    """Return, by factor, the part of the variance of ``values`` that it explains, from 0 to 1.

    That is its type II sum of squares over the total: what it adds to a model with the main effects
    of all the other factors. Where every combination has a value, this is the variance of its
    levels' means. Where some failed, a factor gets no credit for an effect that it goes with.
    What the shares leave is interaction.

    Parameters
    ----------
    values
        One finite estimate for each combination.
    levels
        The same combinations' labels, in a column for each factor.
    """
    centred = values.to_numpy(float) - values.mean()
    if np.ptp(centred) <= ROUNDING * values.abs().max():
        return pd.Series(0.0, levels.columns)
    indicators = {factor: pd.get_dummies(levels[factor]).to_numpy(float) for factor in levels}

    def residual(factors: Sequence[str]) -> float:
        design = np.column_stack([np.ones(len(centred)), *(indicators[f] for f in factors)])
        fitted = design @ np.linalg.lstsq(design, centred, rcond=1e-10)[0]
        return float(((centred - fitted) ** 2).sum())

    full = residual(list(levels))
    gains = {factor: residual(list(levels.columns.drop(factor))) - full for factor in levels}
    return (pd.Series(gains) / (centred**2).sum()).clip(0, 1).round(12)


def factor_effects(rows: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Return each factor's ``share``, and its levels with the least and the greatest mean.

    ``rows`` has a ``value`` and the factors' labels for each combination. An infinite value has no
    variance, so with one the result is empty.

    Returns
    -------
    pandas.DataFrame
        ``share, low, high, low_level, high_level`` by ``factor``.
    """
    columns = ["share", "low", "high", "low_level", "high_level"]
    rows = rows.dropna(subset="value")
    if rows.empty or np.isinf(rows["value"]).any():
        return pd.DataFrame(columns=columns).rename_axis("factor")
    shares = variance_shares(rows["value"], rows[list(factors)])
    means = {factor: rows.groupby(factor, sort=False)["value"].mean() for factor in factors}
    effects = {f: (shares[f], m.min(), m.max(), m.idxmin(), m.idxmax()) for f, m in means.items()}
    return pd.DataFrame.from_dict(effects, "index", columns=columns).rename_axis("factor")
