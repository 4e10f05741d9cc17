"""A swelter forecaster."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from swelter.extension import Forecaster, hookimpl
from swelter.extension.forecaster import Array, Choices, State


class NewPlugin(Forecaster):
    """The mean of one-predictor regressions, scaled."""

    name: ClassVar[str] = "new-plugin"

    gain: Choices[float] = (1, 0.5, 2, 4)
    """Tuning chooses among these."""

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        """Return the values to try for each tuned option."""
        return {"gain": self.gain}

    def fit(self, inputs: Array, target: Array, weights: Array, seed: int) -> State:
        """Return what is learnt, as arrays. Inputs are standardised (week, predictor)."""
        slopes = np.average(inputs * target[:, None], axis=0, weights=weights)
        return {"slopes": self.gain[0] * slopes / len(slopes)}

    def predict(self, state: State, inputs: Array) -> Array:
        """Return each week's forecast, from that week's inputs and earlier ones."""
        return inputs @ state["slopes"]


@hookimpl
def swelter_forecasters() -> list[type[Forecaster]]:
    """Offer this module's forecasters."""
    return [NewPlugin]
