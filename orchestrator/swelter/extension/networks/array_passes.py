"""A network's arithmetic on NumPy arrays, for models that are solved and need no torch."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from swelter.extension.inputs import Attribution, Days, Floats, Inputs, Layout, PathPoints
from swelter.extension.loss import Targets
from swelter.extension.networks.member import Weights


class ArrayPasses(ABC):
    """What `Passes` computes, on a CPU and without the torch module.

    Parameters
    ----------
    layout
        What each input is.
    weights
        With the names, shapes and types of the module's ``state_dict``. They are the only copy:
        the optimiser changes them in place between calls.
    """

    statistics: ClassVar[tuple[str, ...]] = ()
    """The suffixes of the weights that are not trained, such as running statistics."""

    def __init__(self, layout: Layout, weights: Weights) -> None:
        self.layout, self.weights = layout, weights
        self.gradients: Weights = {}

    @classmethod
    @abstractmethod
    def initial_weights(cls, layout: Layout, random: np.random.Generator) -> Weights:
        """Draw the weights of an untrained network."""

    @abstractmethod
    def encode(self, fields: Floats) -> Floats:
        """Turn ``(day, field, lat, lon)`` into ``(day, feature)``."""

    @abstractmethod
    def head(self, scalars: Floats, embedding: Floats) -> Floats:
        """Return the log-odds ``(day)`` of scalars and what `encode` gave."""

    @abstractmethod
    def log_odds(self, inputs: Inputs, days: Days) -> Floats:
        """Return the log-odds of some days in evaluation mode, in bounded memory."""

    @abstractmethod
    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
    ) -> Attribution:
        """Return the weighted sum over draws of gradient x (day - origin), in evaluation mode."""

    def solve(self, inputs: Inputs, train: Targets, validation: Targets) -> Weights | None:
        """Return the trained weights, if they can be found without gradient descent."""
        return None

    def start_descent(self, gradients: Weights, random: np.random.Generator) -> None:
        """Keep the arrays that `backward` is to add to, and the generator for any dropout."""
        self.gradients, self.random = gradients, random

    def forward(self, inputs: Inputs, days: Days) -> Floats:
        """Return the log-odds of one batch in training mode, keeping what `backward` needs."""
        raise NotImplementedError("passes that do not `solve` need `forward` and `backward`")

    def backward(self, gradients: Floats) -> None:
        """Add to ``self.gradients`` in place, given d loss / d log-odds ``(day)``."""
        raise NotImplementedError("passes that do not `solve` need `forward` and `backward`")
