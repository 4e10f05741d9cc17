"""A forecaster: Lorenz's (1969) method of analogues."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from swelter.extension import Forecaster, hookimpl
from swelter.extension.forecaster import Array, Choices, State


class Analogues(Forecaster):
    """What followed the past weeks that were most like this one."""

    name: ClassVar[str] = "analogues"

    count: Choices[PositiveInt] = (50, 25, 100, 200)
    """How many past weeks are averaged."""

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        return {"count": self.count}

    def fit(self, inputs: Array, target: Array, weights: Array, seed: int) -> State:
        used = weights > 0
        return {"weeks": inputs[used], "sequels": target[used], "weights": weights[used]}

    def predict(self, state: State, inputs: Array) -> Array:
        from scipy.spatial.distance import cdist

        nearest = cdist(inputs, state["weeks"]).argsort(axis=1, kind="stable")[:, : self.count[0]]
        return np.average(state["sequels"][nearest], axis=1, weights=state["weights"][nearest])


@hookimpl
def swelter_forecasters() -> list[type[Forecaster]]:
    """Offer ``analogues``."""
    return [Analogues]
