"""One result from several observed datasets and climate models, as World Weather Attribution's.

Datasets observe the same weather, so their errors do not average out, and their disagreement widens
the interval. Models are weighed by their precision. The two groups then are too.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from swelter.extremes.fit import MAX_LOWER_BOUND, Estimate
from swelter.extremes.gev import Array
from swelter.extremes.study import ExtremesStudy
from swelter.extremes.wording import QUOTABLE_YEARS

Z = 1.96
OPEN_SIDE = 3
"""In a weight, an infinite side of an interval counts as so many times its other side."""
QUANTITIES = ("probability_ratio", "intensity_change")
COLUMNS = ["site", "variant", "evidence", "quantity", *Estimate._fields, "variants", "left_out"]


def _sides(estimates: Sequence[Estimate]) -> tuple[Array, Array]:
    """Return the values, and the distances down and up to the bounds on ``(2, estimate)``."""
    value, low, high = np.array(estimates, float).T
    return value, np.maximum([value - low, high - value], 1e-9)


def _closed(sides: Array) -> Array:
    return np.where(np.isinf(sides), OPEN_SIDE * sides[::-1], sides)


def _weighted(value: Array, sides: Array, weights: Array) -> Estimate:
    centre = np.average(value, weights=weights)
    down, up = np.sqrt(np.average(sides**2, axis=1, weights=weights))
    return Estimate(float(centre), float(centre - down), float(centre + up))


def of_observations(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of the datasets' estimates and bounds, widened by their disagreement."""
    value, sides = _sides(estimates)
    spread = Z * value.std(ddof=1) if len(value) > 1 else 0
    down, up = np.hypot(sides.mean(axis=1), spread)
    return Estimate(float(value.mean()), float(value.mean() - down), float(value.mean() + up))


def of_models(estimates: Sequence[Estimate]) -> Estimate:
    """Return the models' mean, each weighed by its own variance plus one that all share.

    The shared variance is zero, unless the models differ by more than their intervals allow. Then
    it brings chi-squared down to the degrees of freedom.
    """
    value, sides = _sides(estimates)
    errors = _closed(sides) / Z

    def weights(shared: float) -> Array:
        return 1 / (errors.mean(axis=0) ** 2 + shared**2)

    def excess(shared: float) -> float:
        departure = value - np.average(value, weights=weights(shared))
        facing = np.where(departure > 0, errors[0], errors[1])
        return float((departure**2 / (facing**2 + shared**2)).sum() - (len(value) - 1))

    shared = brentq(excess, 0, 2 * np.ptp(value)) if len(value) > 1 and excess(0) > 0 else 0
    return _weighted(value, np.hypot(sides, Z * shared), weights(shared))


def of_both(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of the observations' and the models' results, by their intervals' widths."""
    value, sides = _sides(estimates)
    return _weighted(value, sides, _closed(sides).sum(axis=0) ** -2.0)


def combine(
    quantity: str, how: Callable[[Sequence[Estimate]], Estimate], estimates: Sequence[Estimate]
) -> Estimate:
    """Combine changes in intensity as they are, and ratios by their logarithms.

    An infinite or zero ratio has no mean with others. The result then spans all their intervals,
    and has a value only if they agree on it.
    """
    if quantity != "probability_ratio":
        return how(estimates)
    with np.errstate(divide="ignore"):
        logs = np.log(estimates)
    if np.isfinite(logs[:, 0]).all() and np.isfinite(logs[:, 1:]).any(axis=1).all():
        value, low, high = np.exp(how([Estimate(*row) for row in logs])).tolist()
        return Estimate(value, min(low, MAX_LOWER_BOUND), max(high, 1 / MAX_LOWER_BOUND))
    values, lows, highs = np.array(estimates).T
    agreed = values[0] if (values == values[0]).all() else np.nan
    return Estimate(float(agreed), float(lows.min()), float(highs.max()))


def definition(study: ExtremesStudy) -> tuple[Any, ...]:
    """Return what variants must share to be about one event, whatever their data."""
    target = study.target
    return (
        target.variable,
        target.days,
        target.tail,
        target.months,
        study.event,
        study.warming.change,
    )


def synthesise(
    studies: Mapping[str, ExtremesStudy], tables: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Combine the variants that define an event alike, and read it from different sources.

    Parameters
    ----------
    studies
        By variant.
    tables
        ``fits``, ``extremes`` and ``parameters``, of all sites and variants.

    Returns
    -------
    pandas.DataFrame
        For each site and group of variants, named after its first: the ratio and the change in
        intensity by the ``evidence`` of ``observations``, of ``models``, and of ``all``.
    """
    groups: dict[tuple[Any, ...], dict[str, Any]] = {}
    for fit in tables["fits"].itertuples():
        study = studies[fit.variant]
        if not fit.model or pd.notna(fit.observed_in):
            members = groups.setdefault((fit.site, fit.event, fit.units, definition(study)), {})
            # One that differs in, say, its smoothing is no further evidence.
            members.setdefault(repr(study.data[study.target.data]), fit)
    estimates = pd.concat(
        [tables["extremes"], tables["parameters"].rename(columns={"parameter": "quantity"})]
    )
    lookup = {
        (r.site, r.variant, r.quantity): Estimate(r.value, r.low, r.high)
        for r in estimates.itertuples()
    }
    rows = [
        row
        for group in groups.values()
        if len(group) > 1
        for row in _rows([*group.values()], lookup)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _rows(
    fits: Sequence[Any], lookup: Mapping[tuple[str, str, str], Estimate]
) -> Iterator[tuple[Any, ...]]:
    site = fits[0].site
    left_out = {fit.variant: "too few years" for fit in fits if fit.years < QUOTABLE_YEARS}
    observed = [fit.variant for fit in fits if not fit.model and fit.variant not in left_out]

    def overlaps(model: str, parameter: str) -> bool:
        modelled, seen = (
            lookup[site, model, parameter],
            [lookup[site, v, parameter] for v in observed],
        )
        return any(modelled.low <= each.high and each.low <= modelled.high for each in seen)

    if not observed:
        return
    for fit in (fit for fit in fits if fit.model):
        if unlike := [name for name in ("scale", "shape") if not overlaps(fit.variant, name)]:
            left_out.setdefault(fit.variant, f"unlike the observations in {' and '.join(unlike)}")
    models = [fit.variant for fit in fits if fit.model and fit.variant not in left_out]
    reasons = "; ".join(f"{variant} ({why})" for variant, why in left_out.items())

    for quantity in QUANTITIES:
        parts = {
            evidence: (
                combine(quantity, how, [lookup[site, v, quantity] for v in variants]),
                variants,
            )
            for evidence, how, variants in (
                ("observations", of_observations, observed),
                ("models", of_models, models),
            )
            if variants
        }
        parts["all"] = (
            combine(quantity, of_both, [each for each, _ in parts.values()]),
            observed + models,
        )
        for evidence, (estimate, variants) in parts.items():
            yield site, observed[0], evidence, quantity, *estimate, ", ".join(variants), reasons
