"""A seeded Optuna search that gives the same trials whether or not it was interrupted."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna.distributions import BaseDistribution, distribution_to_json, json_to_distribution
from optuna.trial import TrialState

from swelter.errors import DataError
from swelter.util.files import atomically
from swelter.util.seeds import derive_seed

Direction = Literal["minimize", "maximize"]


@dataclass(frozen=True)
class Trial:
    """A finished trial. A pruned one has no score, only the values that it reported."""

    number: int
    settings: dict[str, Any]
    score: float | None
    reported: list[tuple[int, float]]
    space: dict[str, str]


def search(
    objective: Callable[[optuna.Trial], float],
    *,
    trials: int,
    seed: int,
    direction: Direction,
    first: Sequence[Mapping[str, Any]] = (),
    journal: Path | None = None,
) -> list[Trial]:
    """Run a TPE search with median pruning, and return every trial.

    Parameters
    ----------
    objective
        Suggests its settings, may report steps and raise ``optuna.TrialPruned``, and returns
        the score.
    first
        Settings to try before any others, such as the defaults.
    journal
        A JSON file that keeps each finished trial. A search that finds it goes on from there.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction=direction, pruner=optuna.pruners.MedianPruner())
    done = read_trials(journal)[:trials] if journal and journal.exists() else []
    study.add_trials([_frozen(trial) for trial in done])
    for number in range(len(done), trials):
        # A fresh stream for each trial: a resumed search neither repeats nor differs.
        study.sampler = optuna.samplers.TPESampler(seed=derive_seed(seed, "trial", number))
        if number < len(first):
            study.enqueue_trial(dict(first[number]))
        trial = study.ask()
        try:
            score = float(objective(trial))
            frozen = study.tell(trial, score)
        except optuna.TrialPruned:
            frozen = study.tell(trial, state=TrialState.PRUNED)
        done.append(
            Trial(
                number,
                frozen.params,
                frozen.value if frozen.state == TrialState.COMPLETE else None,
                list(frozen.intermediate_values.items()),
                {name: distribution_to_json(each) for name, each in frozen.distributions.items()},
            )
        )
        if journal:
            write_trials(done, journal)
    return done


def best(trials: Sequence[Trial], direction: Direction) -> Trial:
    """Return the trial with the best score; of equals, the earliest."""
    scores = {trial.number: trial.score for trial in trials if trial.score is not None}
    if not scores:
        raise DataError(
            "no tuning trial gave a score.", "Check the data, or set tuning.trials to 0."
        )
    choose = min if direction == "minimize" else max
    return trials[choose(scores, key=scores.__getitem__)]


def write_trials(trials: Sequence[Trial], path: Path) -> None:
    """Save trials as JSON."""
    with atomically(path) as temporary:
        temporary.write_text(json.dumps([asdict(trial) for trial in trials]))


def read_trials(path: Path) -> list[Trial]:
    """Return the trials that `write_trials` saved."""
    records = json.loads(path.read_text())
    return [Trial(**each | {"reported": list(map(tuple, each["reported"]))}) for each in records]


def _frozen(trial: Trial) -> optuna.trial.FrozenTrial:
    space: dict[str, BaseDistribution] = {
        name: json_to_distribution(text) for name, text in trial.space.items()
    }
    reported = dict(trial.reported)
    pruned = trial.score is None
    return optuna.trial.create_trial(
        state=TrialState.PRUNED if pruned else TrialState.COMPLETE,
        # Optuna gives a pruned trial its last reported value.
        value=(reported[max(reported)] if reported else None) if pruned else trial.score,
        params=trial.settings,
        distributions=space,
        intermediate_values=reported,
    )
