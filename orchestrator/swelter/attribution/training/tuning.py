"""The search for training settings, scored on the validation years."""

from collections.abc import Sequence
from pathlib import Path

import optuna
import pandas as pd

from swelter.attribution.blocks import Training
from swelter.attribution.samples import Samples
from swelter.attribution.training import DivergenceError, train_members
from swelter.extension import Architecture
from swelter.extension.networks.member import Epoch, Plan
from swelter.search import Trial, search
from swelter.util.seeds import derive_seed

UNTUNED = Training().model_dump(
    include={"learning_rate", "weight_decay", "batch_size", "multiplier"}
)


def trial_score(history: Sequence[Epoch]) -> float:
    """Return the kept epoch's balanced accuracy, less the best class-balanced loss.

    With each trial's own class weights in the loss, the yardstick would move with the multiplier.
    """
    kept = min(history, key=lambda epoch: epoch.validation_loss)
    best_loss = min(epoch.balanced_validation_loss for epoch in history)
    return kept.validation_balanced_accuracy - best_loss


def tune(
    samples: Samples,
    architecture: Architecture,
    settings: Training,
    *,
    trials: int,
    seed: int,
    journal: Path | None = None,
) -> list[Trial]:
    """Train one network in each trial, the first with the untuned defaults."""
    # One seed for all trials, so that they differ by their settings and not by luck.
    plan = Plan(derive_seed(seed, "tuning"), samples.split("train"), samples.split("validation"))

    def objective(trial: optuna.Trial) -> float:
        suggested = {
            "learning_rate": trial.suggest_float("learning_rate", 1e-5, 1e-3, log=True),
            "weight_decay": trial.suggest_float("weight_decay", 1e-5, 0.1, log=True),
            "batch_size": trial.suggest_categorical("batch_size", [16, 32, 64]),
            "multiplier": trial.suggest_float("multiplier", 1, 15),
        }
        history: list[Epoch] = []

        def report(_: int, epoch: Epoch) -> None:
            history.append(epoch)
            trial.report(trial_score(history), epoch.epoch)
            if trial.should_prune():
                raise optuna.TrialPruned

        data = samples.layout, samples.inputs, samples.extreme
        try:
            train_members(
                architecture, *data, [plan], settings.model_copy(update=suggested), report
            )
        except DivergenceError:
            raise optuna.TrialPruned from None
        return trial_score(history)

    return search(
        objective, trials=trials, seed=seed, direction="maximize", first=[UNTUNED], journal=journal
    )


def trials_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Return the rows of ``trials.csv``."""
    return pd.DataFrame([{"trial": t.number, "score": t.score, **t.settings} for t in trials])
