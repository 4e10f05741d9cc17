"""A member's training plan, its history and its trained weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import safetensors.numpy

from swelter.extension.inputs import Days

Weights = dict[str, np.ndarray]
"""A module's ``state_dict``."""


@dataclass(frozen=True)
class Plan:
    """The seed and the days of one member. A day may stand more than once."""

    seed: int
    train: Days
    validation: Days


class Epoch(NamedTuple):
    """One row of a member's history.

    Losses are means of the weighted cross-entropy in nats or, for degrees, half the squared error.
    """

    epoch: int
    """Counted from one."""
    train_loss: float
    validation_loss: float
    """With the training class weights; it decides when to stop."""
    balanced_validation_loss: float = np.nan
    """With both classes weighing the same, so that it does not move with the multiplier."""
    validation_balanced_accuracy: float = np.nan


@dataclass(frozen=True, eq=False)
class Member:
    """A trained network: the weights of its best epoch, and a row of `Epoch` for every epoch."""

    weights: Weights
    history: pd.DataFrame

    @property
    def best_epoch(self) -> int:
        """The epoch, counted from one, whose weights were kept."""
        return int(self.history["epoch"].iloc[self.history["validation_loss"].argmin()])

    def save(self, folder: Path) -> None:
        """Write ``weights.safetensors`` and ``history.csv``: the same bytes for equal members."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(self.weights))
        self.history.to_csv(folder / "history.csv", index=False, lineterminator="\n")

    @classmethod
    def load(cls, folder: Path) -> "Member":
        """Read what `save` wrote."""
        weights = safetensors.numpy.load_file(folder / "weights.safetensors")
        # Unlike pandas' reader, NumPy's gives back the last digit too.
        rows = np.genfromtxt(folder / "history.csv", None, delimiter=",", names=True, ndmin=1)
        return cls(weights, pd.DataFrame(rows))
