"""Empirical orthogonal functions."""

from typing import ClassVar

import numpy as np

from swelter.extension import Reducer, hookimpl
from swelter.extension.forecaster import Array, State


class Eof(Reducer):
    """The leading principal components, with each cell weighted by its area."""

    name: ClassVar[str] = "eof"

    def fit(self, anomalies: Array, area: Array, components: int, seed: int) -> State:
        from swelter.climate.eofs import leading_eofs

        return {"loadings": (leading_eofs(anomalies, area, components) * area).T.astype(np.float32)}

    def transform(self, state: State, anomalies: Array) -> Array:
        return anomalies @ state["loadings"]


@hookimpl
def swelter_reducers() -> list[type[Reducer]]:
    """Offer ``eof``."""
    return [Eof]
