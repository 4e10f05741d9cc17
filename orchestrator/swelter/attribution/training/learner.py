"""One member while it trains: its module, its optimiser's state, its batches and its history."""

import math

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from swelter.attribution.member import Epoch, Member, Plan, Weights
from swelter.attribution.network import build, weights_of
from swelter.attribution.study import Training
from swelter.errors import DataError, PluginError, StudyError
from swelter.extension import Architecture
from swelter.extension.inputs import Floats, Inputs, Layout
from swelter.extension.loss import Examples, Labelled, Measured


class DivergenceError(StudyError):
    """The loss stopped being finite although the inputs are."""


class Learner:
    """Everything that belongs to one member, so that no other can affect it."""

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
        self.architecture = architecture
        self.train: Examples
        self.validation: Examples
        self.balanced: Labelled | None = None
        if observed.dtype == bool:
            extreme = observed.astype(bool)
            weight = math.sqrt(settings.multiplier * _odds_against(extreme[plan.train], "training"))
            balance = _odds_against(extreme[plan.validation], "validation")
            self.train = Labelled.of(plan.train, extreme, weight)
            self.validation = Labelled.of(plan.validation, extreme, weight)
            self.balanced = Labelled.of(plan.validation, extreme, balance)
        else:
            self.train = Measured.of(plan.train, observed.astype(float))
            self.validation = Measured.of(plan.validation, observed.astype(float))

        self.module = build(architecture, layout, plan.seed).to(device)
        if not trainable(self.module):
            raise PluginError(
                f"the architecture '{architecture.name}' has no parameter to train.",
                "Mend the plugin, or use another architecture.",
            )
        self.parameters, self.gradients = _flatten(self.module)
        frozen = {n: each for n, each in self.module.named_parameters() if not each.requires_grad}
        self.other_state: dict[str, Tensor] = {**frozen, **dict(self.module.named_buffers())}
        """What the module owns beside the flat vector, such as batch norm's statistics."""
        self.moments = torch.zeros_like(self.parameters), torch.zeros_like(self.parameters)
        self.steps = torch.zeros((), device=device)
        self.passes = architecture.passes(self.module, layout, device)

        self.history: list[Epoch] = []
        self.best_weights: Weights = {}
        self.best_epoch = 0

    def solve(self, inputs: Inputs) -> bool:
        """Let the architecture set the weights without gradient descent; say whether it did."""
        match self.train, self.validation:
            case Labelled() as train, Labelled() as validation:
                return self.architecture.solve(self.module, inputs, train, validation)
            case Measured() as days, Measured() as held_out:
                return self.architecture.solve_degrees(self.module, inputs, days, held_out)
        return False

    def shuffle(self) -> tuple[Examples, list[Examples]]:
        """Return the training days in a new order, and the same cut into batches.

        The batches differ in size by one at most. A short last one would spoil batch norm's
        running statistics just before each validation, and one of a single day would break it.
        """
        days = self.train[self.order.permutation(len(self.train))]
        count = min(math.ceil(len(days) / self.settings.batch_size), len(days) // 2)
        size, longer = divmod(len(days), count)
        edges = [batch * size + min(batch, longer) for batch in range(count + 1)]
        return days, [days[edges[batch] : edges[batch + 1]] for batch in range(count)]

    def validate(self, inputs: Inputs, trained_on: Examples, log_odds: Floats) -> Epoch:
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
            self.best_epoch, self.best_weights = record.epoch, weights_of(self.module)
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


def trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    """Return the parameters that training changes, in their order in the flat vector."""
    return {name: each for name, each in module.named_parameters() if each.requires_grad}


def _flatten(module: nn.Module) -> tuple[Tensor, Tensor]:
    """Make the parameters views of one vector and their gradients of another: AdamW is one call."""
    parameters = list(trainable(module).values())
    values = torch.cat([each.detach().flatten() for each in parameters])
    gradients = torch.zeros_like(values)
    sizes = [each.numel() for each in parameters]
    for each, value, gradient in zip(
        parameters, values.split(sizes), gradients.split(sizes), strict=True
    ):
        each.data, each.grad = value.view_as(each), gradient.view_as(each)
    return values, gradients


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
