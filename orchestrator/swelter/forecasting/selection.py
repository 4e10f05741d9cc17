"""Steps 2 to 4: group the predictors, rank the groups, and keep the fewest that will do."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from swelter.climate.weekly import in_years
from swelter.extension.forecaster import Array, Fold, Forecaster, Shuffle
from swelter.forecasting.problem import Problem, scored_rows

ROTATIONS = 6
"""Permutations of each group."""
LADDER_RATIO = 1.7
REFINEMENTS = 3


@dataclass(frozen=True)
class Selected:
    """The predictors that one forecaster keeps at one lead, and why."""

    columns: Array
    importance: pd.DataFrame
    """``group, features, importance, rank, selected``; importance is the rise in RMSE, in K."""
    curve: pd.DataFrame
    """``groups, predictors, rmse, climatology_rmse, selected`` on the validation years."""


def correlation_groups(problem: Problem, cut: float) -> list[Array]:
    """Return each group's columns, by average linkage on ``1 - |r|`` in the training years."""
    training = problem.inputs[in_years(problem.record.weeks, problem.years.train)]
    if training.shape[1] == 1:
        return [np.array([0])]
    distance = squareform(1 - np.abs(np.corrcoef(training, rowvar=False)), checks=False)
    labels = hierarchy.fcluster(hierarchy.linkage(distance, "average"), cut, "distance")
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]


def select(
    problem: Problem, forecaster: Forecaster, lead: int, groups: list[Array], tolerance: float
) -> Selected:
    """Return the fewest groups whose validation RMSE is within ``tolerance`` of the best."""
    draft, scored = forecaster.draft(), problem.validation(lead).scored
    everything = np.arange(len(problem.names))
    full, full_rmse = _validate(problem, draft, everything, lead)
    importance = group_importance(problem, full, lead, groups)
    order = np.argsort(-importance, kind="stable")

    def columns(count: int) -> Array:
        return np.sort(np.concatenate([groups[group] for group in order[:count]]))

    def rmse(count: int) -> float:
        return (
            full_rmse
            if count == len(groups)
            else _validate(problem, draft, columns(count), lead)[1]
        )

    curve, kept = climb(rmse, len(groups), tolerance)
    ranks = np.arange(1, len(groups) + 1)
    ranking = {
        "group": order + 1,
        "features": [";".join(problem.names[c] for c in groups[group]) for group in order],
        "importance": importance[order],
        "rank": ranks,
        "selected": ranks <= kept,
    }
    climatology = problem.rmse(np.zeros((1, 1)), [lead], scored).item()
    rungs = [(n, len(columns(n)), curve[n], climatology, n == kept) for n in sorted(curve)]
    names = ["groups", "predictors", "rmse", "climatology_rmse", "selected"]
    return Selected(columns(kept), pd.DataFrame(ranking), pd.DataFrame(rungs, columns=names))


def group_importance(
    problem: Problem, forecaster: Forecaster, lead: int, groups: list[Array]
) -> Array:
    """Return how far the validation RMSE rises, in K, when each group is permuted.

    The permutations rotate the weeks. Shuffling single weeks would feed a reservoir noise unlike
    any weather, and credit a group for the harm.
    """
    fold = problem.validation(lead)
    target, weights = (each[: fold.stop, 0] for each in problem.targets([lead]))
    state = forecaster.fit(
        problem.inputs[: fold.stop], target, weights, problem.seed_of(forecaster)
    )
    first = max(fold.scored.start - forecaster.memory() + 1, 0)
    inputs = problem.inputs[first : fold.scored.stop]
    shifts = np.arange(ROTATIONS + 1) * len(inputs) // (ROTATIONS + 1)
    unchanged, *orders = (np.roll(np.arange(len(inputs)), shift) for shift in shifts)
    shuffles = [Shuffle(groups[0], unchanged), *(Shuffle(g, o) for g in groups for o in orders)]
    forecasts = forecaster.predict_shuffled(state, inputs, shuffles)
    rmse = problem.rmse(forecasts[:, fold.scored.start - first :, None], [lead], fold.scored)[:, 0]
    return (rmse[1:] - rmse[0]).reshape(len(groups), ROTATIONS).mean(axis=1)


def climb(
    rmse: Callable[[int], float], most: int, tolerance: float
) -> tuple[dict[int, float], int]:
    """Try a geometric ladder of group counts, refine it, and return the curve and the choice."""
    steps = int(np.ceil(np.log(most) / np.log(LADDER_RATIO)))
    rungs = {*np.geomspace(1, most, steps + 1).round().astype(int).tolist()}
    curve: dict[int, float] = {}
    for refinement in range(REFINEMENTS + 1):
        curve |= {count: rmse(count) for count in sorted(rungs - curve.keys())}
        best = min(curve, key=curve.__getitem__)
        kept = min(count for count in curve if curve[count] <= curve[best] * (1 + tolerance))
        # Halve the step below the choice; the first time, also those on both sides of the best.
        rungs = {
            (below + above) // 2
            for below, above in pairwise(sorted(curve))
            if above == kept or (refinement == 0 and best in (below, above))
        }
    return curve, kept


def _validate(
    problem: Problem, forecaster: Forecaster, columns: Array, lead: int
) -> tuple[Forecaster, float]:
    """Return the forecaster at its best swept value, and its validation RMSE.

    A penalty that suits a thousand predictors flattens five, so it is chosen anew for each set.
    One long fold of the training years does that at a third of the cost of five.
    """
    sweep, validation, later = forecaster.sweep(), problem.validation(lead), problem.folds(lead)[1:]
    folds = [Fold(later[0].stop, scored_rows(later))] if len(sweep) > 1 else []
    *training, forecasts = problem.hindcast(forecaster, columns, [lead], [*folds, validation])
    best = int(problem.rmse(training[0], [lead], folds[0].scored).argmin()) if folds else 0
    return sweep[best], problem.rmse(forecasts[best], [lead], validation.scored).item()
