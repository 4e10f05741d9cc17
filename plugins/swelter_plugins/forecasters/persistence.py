"""The latest week, carried forward."""

from typing import ClassVar

from swelter.extension import Forecaster, hookimpl
from swelter.extension.forecaster import Array, State


class Persistence(Forecaster):
    """The region's latest residual, unchanged."""

    name: ClassVar[str] = "persistence"
    baseline: ClassVar[bool] = True

    def fit(self, inputs: Array, target: Array, weights: Array, seed: int) -> State:
        return {}

    def predict(self, state: State, inputs: Array) -> Array:
        return inputs[:, 0]


@hookimpl
def swelter_forecasters() -> list[type[Forecaster]]:
    """Offer ``persistence``."""
    return [Persistence]
