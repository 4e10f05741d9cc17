"""The latest week, fading towards climatology."""

from typing import ClassVar

import numpy as np

from swelter.extension import Forecaster, hookimpl
from swelter.extension.forecaster import Array, State


class DampedPersistence(Forecaster):
    """The region's latest residual, times the least-squares factor for the lead."""

    name: ClassVar[str] = "damped-persistence"
    baseline: ClassVar[bool] = True

    def fit(self, inputs: Array, target: Array, weights: Array, seed: int) -> State:
        latest = inputs[:, 0].astype(float)
        return {"damping": np.array([(weights * latest) @ target / ((weights * latest) @ latest)])}

    def predict(self, state: State, inputs: Array) -> Array:
        return inputs @ state["damping"]


@hookimpl
def swelter_forecasters() -> list[type[Forecaster]]:
    """Offer ``damped-persistence``."""
    return [DampedPersistence]
