"""One member while it trains: its batches and its history."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swelter.attribution.study import Training
from swelter.errors import DataError, StudyError
from swelter.extension import Architecture
from swelter.extension.inputs import Floats, Inputs, Layout
from swelter.extension.loss import ClassTargets, RegressionTargets, Targets
from swelter.extension.networks.member import Epoch, Member, Plan, Weights

if TYPE_CHECKING:
    from swelter.extension.networks.array_passes import ArrayPasses
    from swelter.extension.networks.passes import Passes

BETAS, EPSILON = (0.9, 0.999), 1e-8
"""AdamW's constants: torch's defaults."""


class DivergenceError(StudyError):
    """The loss stopped being finite although the inputs are."""


class Learner(ABC):
    """Everything that belongs to one member, so that no other can affect it.

    A subclass holds the network and the optimiser's state.
    """

    passes: Passes | ArrayPasses

    def __init__(
        self,
        architecture: Architecture,
        layout: Layout,
        observed: NDArray[np.bool_ | np.floating],
        plan: Plan,
        settings: Training,
        device: str,
    ) -> None:
        self.settings = settings
        self.order = np.random.default_rng(plan.seed)
        self.architecture, self.layout, self.device = architecture, layout, device
        self.seed = plan.seed
        self.dropout_seed = int(np.random.SeedSequence([plan.seed, 1]).generate_state(1)[0])
        """Of another stream than the one that draws the initial weights."""
        self.train: Targets
        self.validation: Targets
        self.balanced: ClassTargets | None = None
        if observed.dtype == bool:
            extreme = observed.astype(bool)
            weight = math.sqrt(settings.multiplier * _odds_against(extreme[plan.train], "training"))
            balance = _odds_against(extreme[plan.validation], "validation")
            self.train = ClassTargets.of(plan.train, extreme, weight)
            self.validation = ClassTargets.of(plan.validation, extreme, weight)
            self.balanced = ClassTargets.of(plan.validation, extreme, balance)
        else:
            self.train = RegressionTargets.of(plan.train, observed.astype(float))
            self.validation = RegressionTargets.of(plan.validation, observed.astype(float))

        self.history: list[Epoch] = []
        self.best_weights: Weights = {}
        self.best_epoch = 0
        self.start()

    @abstractmethod
    def start(self) -> None:
        """Make the untrained network, and its `passes`."""

    @abstractmethod
    def weights(self) -> Weights:
        """Return a copy of the weights as they are now."""

    @abstractmethod
    def solve(self, inputs: Inputs) -> bool:
        """Let the architecture set the weights without gradient descent; say whether it did."""

    @abstractmethod
    def differentiate(self, inputs: Inputs, batch: Targets) -> Floats:
        """Fill the gradients, and return the log-odds of the batch."""

    @staticmethod
    @abstractmethod
    def update(learners: Sequence[Learner], settings: Training) -> None:
        """Take one step of AdamW for each of some learners of this class."""

    @staticmethod
    @abstractmethod
    def computing(device: str) -> AbstractContextManager[object]:
        """Return the context in which such learners are made and trained."""

    @abstractmethod
    def descending(self) -> AbstractContextManager[object]:
        """Return the context of gradient descent, for this learner and any stacked with it."""

    @staticmethod
    def interrupted() -> AbstractContextManager[object]:
        """Return the context in which the caller's code runs between two epochs."""
        return nullcontext()

    def shuffle(self) -> tuple[Targets, list[Targets]]:
        """Return the training days in a new order, and the same cut into batches.

        The batches differ in size by one at most. A short last one would spoil batch norm's
        running statistics just before each validation, and one of a single day would break it.
        """
        days = self.train[self.order.permutation(len(self.train))]
        count = min(math.ceil(len(days) / self.settings.batch_size), len(days) // 2)
        size, longer = divmod(len(days), count)
        edges = [batch * size + min(batch, longer) for batch in range(count + 1)]
        return days, [days[edges[batch] : edges[batch + 1]] for batch in range(count)]

    def validate(self, inputs: Inputs, trained_on: Targets, log_odds: Floats) -> Epoch:
        """Close an epoch: score the validation days, and keep the weights if they are the best."""
        predicted = self.passes.log_odds(inputs, self.validation.days)
        if not (np.isfinite(log_odds).all() and np.isfinite(predicted).all()):
            raise self._blame(inputs)
        losses = trained_on.loss(log_odds), self.validation.loss(predicted)
        balanced = self.balanced
        scores = (
            (balanced.loss(predicted), balanced.balanced_accuracy(predicted)) if balanced else ()
        )
        record = Epoch(len(self.history) + 1, *losses, *scores)
        if all(record.validation_loss < earlier.validation_loss for earlier in self.history):
            self.best_epoch, self.best_weights = record.epoch, self.weights()
        self.history.append(record)
        return record

    @property
    def stopped(self) -> bool:
        """Whether its epochs or its patience have run out."""
        done = len(self.history)
        return done >= self.settings.epochs or done - self.best_epoch >= self.settings.patience

    def member(self) -> Member:
        """Return what training has left."""
        return Member(self.best_weights, pd.DataFrame(self.history).dropna(axis="columns"))

    def _blame(self, inputs: Inputs) -> Exception:
        for day in np.union1d(self.train.days, self.validation.days):
            if not (
                np.isfinite(inputs.scalars[day]).all() and np.isfinite(inputs.fields[day]).all()
            ):
                return DataError(
                    f"the inputs at position {day} are not finite, so neither is the loss.",
                    "Leave days with missing inputs out of training and validation.",
                )
        return DivergenceError(
            f"training diverged: the loss is not finite in epoch {len(self.history) + 1}. "
            f"Lower training.learning_rate (now {self.settings.learning_rate:g}) "
            f"or training.weight_decay (now {self.settings.weight_decay:g})."
        )


def _odds_against(extreme: NDArray[np.bool_], split: str) -> float:
    """Return the number of ordinary days for each extreme one."""
    count = int(extreme.sum())
    if count in (0, len(extreme)):
        raise DataError(
            f"{count} of a member's {len(extreme)} {split} days are extreme, and it needs both "
            "kinds of day.",
            f"Give it more {split} years, or change target.percentile.",
        )
    return (len(extreme) - count) / count
