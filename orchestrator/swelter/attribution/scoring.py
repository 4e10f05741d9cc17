"""The ensemble's probabilities, beside those of both baselines."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from swelter.attribution.explain.shares import explained_days
from swelter.attribution.samples import SPLITS, Samples
from swelter.attribution.skill import Calibration, log_odds_of, skill_table
from swelter.util.seeds import derive_seed


def ensemble_probability(log_odds: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return the mean of the members' probabilities, from log-odds on ``(member, day)``."""
    return expit(np.asarray(log_odds, dtype=float)).mean(axis=0)


@dataclass(frozen=True)
class Scored:
    """The rows of ``days.csv`` and ``skill.csv``, and the ensemble's calibration."""

    days: pd.DataFrame
    skill: pd.DataFrame
    calibration: Calibration


def score(
    samples: Samples,
    members: NDArray[np.floating],
    baseline: NDArray[np.floating],
    multiplier: float,
    seed: int,
) -> Scored:
    """Score log-odds on ``(member, day)``, for the days of all three splits in their order.

    Persistence becomes a probability through a logistic curve, fitted on the training years with
    the networks' class weights so that the cut at 0.5 means the same for all three models.
    """
    used = samples.split(*SPLITS)
    days, extreme = samples.days.isel(time=used), samples.extreme[used]
    train, validation, test = (days["split"].to_numpy() == name for name in SPLITS)

    weight = np.sqrt(multiplier * (~extreme[train]).sum() / extreme[train].sum())
    latest = days["persistence"].to_numpy()
    probabilities = {
        "ensemble": ensemble_probability(members),
        "logistic": ensemble_probability(baseline),
        "persistence": Calibration.fit(latest[train], extreme[train], weight)(latest),
    }
    log_odds = {model: log_odds_of(p) for model, p in probabilities.items()}
    curves = {m: Calibration.fit(x[validation], extreme[validation]) for m, x in log_odds.items()}
    calibrated = {model: curve(log_odds[model]) for model, curve in curves.items()}

    explained = np.zeros(len(used), int)
    explained[test] = explained_days(probabilities["ensemble"][test])
    variable = days.attrs["variable"]
    columns = {
        "date": days["time"],
        **{name: days[name] for name in ("split", variable, "threshold")},
        "extreme": extreme.astype(int),
        "probability": probabilities["ensemble"],
        "calibrated_probability": calibrated["ensemble"],
        **{str(name): days["value"].sel(scalar=name) for name in days["scalar"].to_numpy()},
        f"{variable}_anomaly": days[f"{variable}_anomaly"],
        "logistic_probability": probabilities["logistic"],
        "persistence_probability": probabilities["persistence"],
        "explained": explained,
    }
    skill = skill_table(
        extreme[test],
        days["year"].to_numpy()[test],
        {model: values[test] for model, values in probabilities.items()},
        {model: values[test] for model, values in calibrated.items()},
        derive_seed(seed, "skill"),
        days.indexes["time"][test],
    )
    table = pd.DataFrame({name: np.asarray(column) for name, column in columns.items()})
    return Scored(table, skill, curves["ensemble"])
