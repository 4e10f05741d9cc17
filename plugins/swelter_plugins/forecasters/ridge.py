"""Ridge regression on the predictors themselves."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from pydantic import PositiveFloat

from swelter.extension import Forecaster, hookimpl
from swelter.extension.forecaster import Array, Choices, Fold, State
from swelter_plugins.forecasters.readout import half_decades, ridge_fit, ridge_hindcast


class Ridge(Forecaster):
    """A linear model of the latest predictors, shrunk towards climatology."""

    name: ClassVar[str] = "ridge"
    swept: ClassVar[str | None] = "penalty"

    penalty: Choices[PositiveFloat] = half_decades(100, 0, 6)
    """On the sum of squared coefficients."""

    def fit(self, inputs: Array, target: Array, weights: Array, seed: int) -> State:
        return {"coefficients": ridge_fit(inputs[None], target, weights, self.penalty[0])[0]}

    def predict(self, state: State, inputs: Array) -> Array:
        return inputs @ state["coefficients"]

    def fit_many(self, inputs: Array, targets: Array, weights: Array, seed: int) -> State:
        return self.fit(inputs, targets, weights, seed)

    def predict_many(self, state: State, inputs: Array) -> Array:
        return self.predict(state, inputs)

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        return {"penalty": self.penalty}

    def hindcast(
        self, inputs: Array, targets: Array, weights: Array, folds: Sequence[Fold], seed: int
    ) -> Iterator[Array]:
        return ridge_hindcast(inputs[None], targets, weights, folds, self.penalty)


@hookimpl
def swelter_forecasters() -> list[type[Forecaster]]:
    """Offer ``ridge``."""
    return [Ridge]
