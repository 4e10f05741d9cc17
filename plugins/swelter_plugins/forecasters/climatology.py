"""The forecast that every other has to beat."""

from typing import ClassVar

import numpy as np

from swelter.extension import Forecaster, hookimpl
from swelter.extension.forecaster import Array, State


class Climatology(Forecaster):
    """The trend and the seasonal cycle alone: a residual of zero."""

    name: ClassVar[str] = "climatology"
    baseline: ClassVar[bool] = True

    def fit(self, inputs: Array, target: Array, weights: Array, seed: int) -> State:
        return {}

    def predict(self, state: State, inputs: Array) -> Array:
        return np.zeros(len(inputs))


@hookimpl
def swelter_forecasters() -> list[type[Forecaster]]:
    """Offer ``climatology``."""
    return [Climatology]
