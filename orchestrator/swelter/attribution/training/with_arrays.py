"""A member in training as NumPy arrays, for an architecture that offers `ArrayPasses`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from swelter.attribution.study import Training
from swelter.attribution.training.learner import Learner
from swelter.extension.inputs import Floats, Inputs
from swelter.extension.loss import Targets
from swelter.extension.networks.architecture import array_passes_of, initial_weights
from swelter.extension.networks.array_passes import ArrayPasses
from swelter.extension.networks.member import Weights
from swelter.util.reductions import one_blas_thread


class ArrayLearner(Learner):
    """Its parameters are views of one vector and their gradients of another: AdamW is one call."""

    passes: ArrayPasses

    def start(self) -> None:
        """Make the untrained network."""
        kind = array_passes_of(self.architecture)
        weights = initial_weights(self.architecture, self.layout, self.seed)
        assert kind
        assert weights
        trained = {k: each for k, each in weights.items() if not k.endswith(kind.statistics)}
        self.parameters = np.concatenate([each.ravel() for each in trained.values()])
        self.gradients = np.zeros_like(self.parameters)
        self.passes = kind(self.layout, weights | _views(self.parameters, trained))
        random = np.random.default_rng(self.dropout_seed)
        self.passes.start_descent(_views(self.gradients, trained), random)

    def weights(self) -> Weights:
        """Return a copy of the weights as they are now."""
        return {name: each.copy() for name, each in self.passes.weights.items()}

    def solve(self, inputs: Inputs) -> bool:
        """Let the architecture set the weights without gradient descent; say whether it did."""
        solution = self.passes.solve(inputs, self.train, self.validation) or {}
        for name, each in solution.items():
            self.passes.weights[name][...] = each
        return bool(solution)

    def differentiate(self, inputs: Inputs, batch: Targets) -> Floats:
        """Fill the gradients, which `update` left at zero, and return the batch's log-odds."""
        log_odds = self.passes.forward(inputs, batch.days)
        self.passes.backward(batch.gradients(log_odds))
        return log_odds

    @staticmethod
    def update(learners: Sequence["ArrayLearner"], settings: Training) -> None:  # type: ignore[override]
        """Take one step of AdamW for each."""
        for learner in learners:
            learner.optimiser.step(settings.learning_rate, settings.weight_decay)

    @staticmethod
    def computing(device: str) -> AbstractContextManager[None]:
        """Set the process up for training."""
        return one_blas_thread()

    @contextmanager
    def descending(self) -> Iterator[None]:
        """Make the optimiser. A network that is solved needs none, and so no numba."""
        from swelter.attribution.training.adamw import AdamW

        self.optimiser = AdamW(self.parameters, self.gradients)
        yield


def _views(vector: Floats, like: Weights) -> Weights:
    parts = np.split(vector, np.cumsum([each.size for each in like.values()])[:-1])
    return {name: part.reshape(like[name].shape) for name, part in zip(like, parts, strict=True)}
