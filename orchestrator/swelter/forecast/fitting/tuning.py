"""Hyperparameters, by rolling-origin validation on the training years."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np
import optuna
import pandas as pd

from swelter.extension.forecaster import Array, Forecaster
from swelter.forecast.fitting.training_data import TrainingData, scored_rows
from swelter.search import search


@dataclass(frozen=True)
class Tuned:
    """The outcome of a search."""

    settings: dict[int, dict[str, Any]]
    """For each lead, the options to give `Forecaster.replace`."""
    trials: pd.DataFrame
    """``trial, lead, rmse, settings`` of each candidate that was not pruned."""


def tune(
    training: TrainingData, forecaster: Forecaster, leads: Sequence[int], trials: int
) -> Tuned:
    """Search once for all leads, and give each lead the candidate that suits it best.

    Scoring every lead of a candidate at once costs a reservoir little more than scoring one.
    The search is steered by the mean over leads.
    """
    space = {
        name: values
        for name, values in forecaster.search_space().items()
        if name != forecaster.swept and len(values) > 1
    }
    scores: dict[tuple[Any, ...], tuple[int, Array]] = {}

    def objective(trial: optuna.Trial) -> float:
        # Positions rather than values, so that TPE takes neighbouring choices to be alike.
        chosen = {name: _suggest(trial, name, values) for name, values in space.items()}
        key = tuple(chosen.values())

        def prune(fold: int, rmse: Array) -> None:
            trial.report(float(rmse.mean()), fold)
            if trial.should_prune():
                raise optuna.TrialPruned

        if key not in scores:
            scores[key] = trial.number, score(training, forecaster.replace(**chosen), leads, prune)
        return float(scores[key][1].mean())

    best: dict[int, dict[str, Any]] = {lead: {} for lead in leads}
    if space and trials:
        positions = ([_ordered(values).index(each) for each in values] for values in space.values())
        grid = [
            dict(zip(space, each, strict=True)) for each in islice(product(*positions), trials + 1)
        ]
        # A space with no more candidates than there are trials is simply gone through.
        first, seed = grid[:1] if len(grid) > trials else grid, training.seed_of(forecaster)
        search(
            objective, trials=min(trials, len(grid)), seed=seed, direction="minimize", first=first
        )
        for column, lead in enumerate(leads):
            by_candidate = {key: rmse[column] for key, (_, rmse) in scores.items()}
            best[lead] = dict(
                zip(space, min(by_candidate, key=by_candidate.__getitem__), strict=True)
            )
    rows = [
        (number, lead, each, format_settings(dict(zip(space, key, strict=True))))
        for key, (number, rmse) in scores.items()
        for lead, each in zip(leads, rmse, strict=True)
    ]
    return Tuned(best, pd.DataFrame(rows, columns=["trial", "lead", "rmse", "settings"]))


def score(
    training: TrainingData,
    candidate: Forecaster,
    leads: Sequence[int],
    after_fold: Callable[[int, Array], None] | None = None,
) -> Array:
    """Return a candidate's rolling-origin RMSE at each lead, each at its best swept value."""
    folds, made = training.folds(max(leads)), []
    hindcasts = training.hindcast(training.draft(candidate), training.all_inputs, leads, folds)
    for number, forecasts in enumerate(hindcasts):
        made.append(forecasts)
        so_far = scored_rows(folds[: number + 1])
        rmse = training.rmse(np.concatenate(made, axis=1), leads, so_far).min(axis=0)
        if after_fold and len(made) < len(folds):
            after_fold(number, rmse)
    return rmse


def format_settings(settings: dict[str, Any]) -> str:
    """Return settings as text, such as ``units=50 lags=1``."""
    return " ".join(f"{name}={value}" for name, value in settings.items())


def _ordered(values: Sequence[Any]) -> list[Any]:
    numbers = all(isinstance(value, int | float) for value in values)
    return sorted(values) if numbers else list(values)


def _suggest(trial: optuna.Trial, name: str, values: Sequence[Any]) -> Any:
    return _ordered(values)[trial.suggest_int(name, 0, len(values) - 1)]
