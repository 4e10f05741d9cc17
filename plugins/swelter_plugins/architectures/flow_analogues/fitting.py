"""Find all the weights of one member from its training days."""

from collections.abc import Callable, Sequence

import numpy as np

from swelter.attribution.analogues.design import (
    LOG_ODDS_PER_SD,
    Design,
    NotFiniteError,
    scalar_groups,
)
from swelter.attribution.analogues.evidence import Array, Group, regress, regress_linear
from swelter.attribution.analogues.scales import STRETCH, neighbourhood
from swelter.extension.inputs import Days, Inputs, Layout
from swelter.extension.loss import ClassTargets, RegressionTargets, Targets
from swelter.extension.networks.member import Weights
from swelter.util.reductions import one_blas_thread

DaysAndSolver = tuple[Days, Callable[[Sequence[Group]], list[Array]]]
"""The distinct training days, and a function from their columns to the coefficients."""


@one_blas_thread()
def fit(layout: Layout, seed: int, inputs: Inputs, train: Targets, validation: Targets) -> Weights:
    """Draw the member's scales and analogues, and solve for the rest."""
    if isinstance(train, ClassTargets):
        days, solve = _classification(train)
    else:
        assert isinstance(validation, RegressionTargets)
        days, solve = _regression(train, validation)
    random = np.random.default_rng(seed)
    stretch, scalars = STRETCH ** random.uniform(-1, 1), inputs.scalars[days]
    try:
        if not np.isfinite(scalars).all():
            raise NotFiniteError
        design, scores = Design.draw(layout, inputs.fields, days, random, stretch)
    except NotFiniteError:
        return {"intercept": np.array(np.nan, np.float32)}  # the training loop names the day
    intercept, slopes, effects, *amplitudes = solve(scalar_groups(scalars) + design.groups(scores))
    solution = {
        "pattern": design.pattern(amplitudes),
        "modes": design.mode_maps()[..., *neighbourhood(layout)],
        "analogues": design.analogues,
        "effects": design.nystrom_basis @ effects,
        "scalars": slopes,
        "intercept": intercept[0],
    }
    return {name: np.asarray(each, np.float32) for name, each in solution.items()}


def _classification(train: ClassTargets) -> DaysAndSolver:
    days, first, repeats = np.unique(train.days, return_index=True, return_counts=True)
    weight = train.weight[first].astype(np.float64) * repeats
    # Kish's effective sample size: neither a class weight nor a year drawn twice adds evidence.
    weight *= weight.sum() / (weight @ weight)
    return days, lambda groups: regress(groups, train.extreme[first], weight)


def _regression(*known: RegressionTargets) -> DaysAndSolver:
    """Learn from all the known days: the evidence needs none held out."""
    days, first = np.unique(np.concatenate([each.days for each in known]), return_index=True)
    anomaly = LOG_ODDS_PER_SD * np.concatenate([each.anomaly for each in known])[first]
    return days, lambda groups: [c / LOG_ODDS_PER_SD for c in regress_linear(groups, anomaly)]
