"""Forecast tuning and selection at the paper's size, beside reservoirpy and scikit-learn.

    python benchmarks/forecast.py [eesn] [forest]

The data are synthetic: 1,924 training weeks of 1,512 correlated predictors, of which a few slow
ones act on the response. Both sides get the same candidates, folds and number of members or
trees, on one thread; times are CPU seconds, without imports and compilation. The candidates are a
subset of the authors' grids, as their whole search would take days. Errors are RMSEs in K.
"""

import argparse
import time
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from reservoirpy.mat_gen import uniform
from reservoirpy.nodes import Reservoir, Ridge
from rich.console import Console
from rich.table import Table
from scipy.signal import lfilter
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from swelter.forecast.blocks import Periods, Selection
from swelter.forecast.data.series import ForecastData
from swelter.forecast.data.trend import Trend
from swelter.forecast.fitting.selection import (
    ROTATIONS,
    correlation_groups,
    search_group_count,
    select,
)
from swelter.forecast.fitting.training_data import FitSettings, TrainingData, scored_rows
from swelter.forecast.fitting.tuning import score
from swelter.forecast.lags import LATEST_WEEK
from swelter.forecast.steps import WEEKS
from swelter_plugins.forecasters.eesn import Eesn
from swelter_plugins.forecasters.random_forest import RandomForest

LEADS = (1, 2, 3, 4)
RESERVOIRS = [(50, 0, 0.35), (50, 2, 0.85), (250, 1, 0.6)]
"""Units, lags and spectral radius. The penalty is the authors' 0.01."""
MEMBERS = 3
FORESTS = {"max_depth": [10, None], "min_samples_split": [2, 10], "min_samples_leaf": [4]}
TREES = 32
SELECTION = Selection(keep_response=False, confirm=False)

Row = tuple[str, float, float, float, float]
"""The step; the peer's seconds and error; ours."""


def paper_size() -> TrainingData:
    """Return one region's problem: 504 families of three predictors, four of which matter."""
    random, years = np.random.default_rng(0), Periods()
    weeks = 1980 * 52 + np.arange(45 * 52)
    families = lfilter([0.6], [1, -0.8], random.normal(size=(len(weeks), 504)), axis=0)
    predictors = 0.8 * families.repeat(3, axis=1) + 0.6 * random.normal(size=(len(weeks), 1512))
    residual = np.roll(families[:, :4] @ [1.2, 0.8, 0.5, 0.5], 1) + 2 * random.normal(
        size=len(weeks)
    )
    temperature = pd.DataFrame({"region": residual}, weeks)
    trend = Trend.fit(temperature, years.train, (1, 0.5, 0.25))
    series = [pd.DataFrame(predictors, weeks).add_prefix("x")]
    data = ForecastData.of(WEEKS, 0, trend, None, temperature, series)
    return TrainingData(data, "region", FitSettings(years, LATEST_WEEK, None, 1, 0))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the CPU seconds that some work takes, and its result."""
    start, result = time.process_time(), work()
    return time.process_time() - start, result


def eesn(training: TrainingData) -> list[Row]:
    """Score each candidate at every lead and fold."""
    folds, (targets, _) = training.folds(max(LEADS)), training.targets(LEADS)

    def member(units: int, nu: float, seed: int, inputs: np.ndarray) -> np.ndarray:
        forecasts = np.zeros_like(targets)
        for lead, fold in product(range(len(LEADS)), folds):
            sparse = uniform(low=-0.1, high=0.1)
            connected = {"rc_connectivity": 0.1, "input_connectivity": 0.1}
            reservoir = Reservoir(units, sr=nu, W=sparse, Win=sparse, seed=seed, **connected)
            states = reservoir.run(inputs[: fold.scored.stop])
            readout = Ridge(ridge=0.01, fit_bias=False)
            readout.fit(states[: fold.stop], targets[: fold.stop, [lead]])
            forecasts[fold.scored, lead] = readout.run(states[fold.scored])[:, 0]
        return forecasts[scored_rows(folds)]

    def loop() -> list[np.ndarray]:
        scores = []
        for units, lags, nu in RESERVOIRS:
            padded = np.pad(training.all_inputs.astype(float), ((lags, 0), (0, 0)))
            inputs = np.hstack([padded[lags - k : len(padded) - k] for k in range(lags + 1)])
            mean = np.mean([member(units, nu, m, inputs) for m in range(MEMBERS)], axis=0)
            scores.append(training.rmse(mean, LEADS, scored_rows(folds)))
        return scores

    def ours() -> list[np.ndarray]:
        as_the_authors = {"input_scale": 1, "penalty": 0.01}
        candidates = (
            Eesn(members=MEMBERS, units=units, lags=lags, spectral_radius=nu, **as_the_authors)
            for units, lags, nu in RESERVOIRS
        )
        return [score(training, candidate, LEADS) for candidate in candidates]

    (theirs_s, theirs), (ours_s, scores) = timed(loop), timed(ours)
    step = f"EESN tuning, {len(RESERVOIRS)} candidates x {MEMBERS} members (reservoirpy)"
    return [(step, theirs_s, float(np.mean(theirs)), ours_s, float(np.mean(scores)))]


def forest(training: TrainingData) -> list[Row]:
    """Search the grid at lead 1, then rank the groups and refit on more and more of them."""
    folds, validation = training.folds(1), training.validation(1)
    inputs, target = training.all_inputs, training.targets([1])[0][:, 0]
    groups, past = correlation_groups(training, SELECTION), slice(validation.stop)
    RandomForest(trees=1).predict(RandomForest(trees=1).fit(inputs, target, target**0, 0), inputs)

    splits = [(np.arange(fold.stop), np.r_[fold.scored]) for fold in folds]
    plain = RandomForestRegressor(TREES, max_features="sqrt", random_state=0)
    grid = GridSearchCV(plain, FORESTS, scoring="neg_mean_squared_error", cv=splits, refit=False)
    grid_s, _ = timed(lambda: grid.fit(inputs, target))
    plain.set_params(**grid.best_params_)

    def error(scored: np.ndarray) -> float:
        return training.rmse(plain.predict(scored)[:, None], [1], validation.scored).item()

    def permuted() -> list[float]:
        errors = []
        for group, turn in product(groups, range(1, ROTATIONS + 1)):
            scored = inputs[validation.scored].copy()
            scored[:, group] = np.roll(scored[:, group], turn * len(scored) // (ROTATIONS + 1), 0)
            errors.append(error(scored))
        return errors

    def refit(count: int) -> float:
        columns = np.concatenate(order[:count])
        plain.fit(inputs[past, columns], target[past])
        return error(inputs[validation.scored, columns])

    candidates = [
        RandomForest(
            trees=TREES,
            depth=depth,
            split_size=FORESTS["min_samples_split"],
            leaf_size=leaf,
            features="sqrt",
        )
        for depth, leaf in product(FORESTS["max_depth"], FORESTS["min_samples_leaf"])
    ]
    tuning_s, scores = timed(lambda: [score(training, each, [1]).item() for each in candidates])
    selection_s, selected = timed(
        lambda: select(training, candidates[np.argmin(scores)], 1, groups, SELECTION)
    )

    fit_s, _ = timed(lambda: plain.fit(inputs[past], target[past]))
    ranking_s, errors = timed(permuted)
    rise = np.reshape(errors, (len(groups), ROTATIONS)).mean(axis=1)
    order = [groups[number] for number in np.argsort(-rise)]
    ladder_s, (curve, kept) = timed(lambda: search_group_count(refit, len(groups), 0.01))

    theirs_s, ours = fit_s + ranking_s + ladder_s, selected.curve.query("selected")["rmse"].item()
    best = training.data.trend.scale(training.cells).item() * (-grid.best_score_) ** 0.5
    count = len(grid.cv_results_["params"])
    return [
        (
            f"Forest tuning, {count} candidates x {TREES} trees (GridSearchCV)",
            grid_s,
            best,
            tuning_s,
            min(scores),
        ),
        (
            f"Forest selection, {len(groups)} groups (scikit-learn refits)",
            theirs_s,
            curve[kept],
            selection_s,
            ours,
        ),
        (
            "Forest tuning and selection",
            grid_s + theirs_s,
            curve[kept],
            tuning_s + selection_s,
            ours,
        ),
    ]


def main() -> None:
    """Run the chosen comparisons, and print them side by side."""
    parts = {"eesn": eesn, "forest": forest}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="eesn, forest; by default both")
    table = Table("Step", "Peer, s", "Peer's RMSE", "swelter, s", "swelter's RMSE", "Ratio")
    with threadpool_limits(1):
        training = paper_size()
        for name in parser.parse_args().parts or parts:
            for step, theirs, their_error, ours, our_error in parts[name](training):
                cells = f"{theirs:.1f}", f"{their_error:.3f}", f"{ours:.2f}", f"{our_error:.3f}"
                table.add_row(step, *cells, f"{theirs / ours:.1f}x")
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
