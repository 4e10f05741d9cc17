"""One member's targets, batches and history, however its weights are found."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swelter.attribution.blocks import Training
from swelter.errors import DataError, StudyError
from swelter.extension.inputs import Floats, Inputs
from swelter.extension.loss import ClassTargets, RegressionTargets, Targets
from swelter.extension.networks.member import Epoch, Member, Plan, Weights

OnEpoch = Callable[[int, Epoch], object]
"""Called with a member's position among the plans, and its newest epoch."""


class DivergenceError(StudyError):
    """The loss stopped being finite although the inputs are."""


class Progress:
    """What a member trains on, its scores so far, and the weights of its best epoch."""

    def __init__(
        self, observed: NDArray[np.bool_ | np.floating], plan: Plan, settings: Training
    ) -> None:
        self.settings, self.seed = settings, plan.seed
        self.order = np.random.default_rng(plan.seed)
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

    def record(
        self,
        inputs: Inputs,
        trained_on: Targets,
        log_odds: Floats,
        predicted: Floats,
        weights: Callable[[], Weights],
    ) -> Epoch:
        """Score an epoch, and keep the weights if they are the best so far.

        ``log_odds`` are the outputs for ``trained_on``, and ``predicted`` for the validation days.
        """
        if not (np.isfinite(log_odds).all() and np.isfinite(predicted).all()):
            raise self._diagnose(inputs)
        losses = trained_on.loss(log_odds), self.validation.loss(predicted)
        balanced = self.balanced
        scores = (
            (balanced.loss(predicted), balanced.balanced_accuracy(predicted)) if balanced else ()
        )
        epoch = Epoch(len(self.history) + 1, *losses, *scores)
        if all(epoch.validation_loss < earlier.validation_loss for earlier in self.history):
            self.best_epoch, self.best_weights = epoch.epoch, weights()
        self.history.append(epoch)
        return epoch

    @property
    def stopped(self) -> bool:
        """Whether its epochs or its patience have run out."""
        done = len(self.history)
        return done >= self.settings.epochs or done - self.best_epoch >= self.settings.patience

    def member(self) -> Member:
        """Return the best weights, with the history."""
        return Member(self.best_weights, pd.DataFrame(self.history).dropna(axis="columns"))

    def _diagnose(self, inputs: Inputs) -> Exception:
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
