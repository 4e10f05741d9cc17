"""A swelter reducer."""

from typing import ClassVar

import numpy as np

from swelter.extension import Reducer, hookimpl
from swelter.extension.forecaster import Array, State


class NewPlugin(Reducer):
    """The cells that vary most."""

    name: ClassVar[str] = "new-plugin"

    def fit(self, anomalies: Array, area: Array, components: int, seed: int) -> State:
        """Return what is learnt, as arrays. Anomalies are the training years' (week, cell)."""
        return {"cells": np.argsort(-anomalies.var(axis=0) * area)[:components]}

    def transform(self, state: State, anomalies: Array) -> Array:
        """Return (time, component), each row from that row of anomalies alone."""
        return anomalies[:, state["cells"]]


@hookimpl
def swelter_reducers() -> list[type[Reducer]]:
    """Offer this module's reducers."""
    return [NewPlugin]
