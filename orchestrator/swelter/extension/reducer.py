"""The protocol of a reducer."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

from swelter.extension.forecaster import Array, State
from swelter.extension.plugin import Plugin


class Reducer(Plugin):
    """Turn a field's anomalies in one region into a few series, the predictors of a forecast.

    The core removes the seasonal cycle, leaves out cells with gaps, adds the region's mean as a
    predictor, and standardises what `transform` gives.
    """

    kind: ClassVar[str] = "reducer"

    @abstractmethod
    def fit(self, anomalies: Array, area: Array, components: int, seed: int) -> State:
        """Learn at most ``components`` series from the training years.

        Parameters
        ----------
        anomalies
            Weekly means, float32 ``(week, cell)`` in the variable's units, in order of time and
            without gaps. It may be large: do not change it, and avoid copying it.
        area
            Each cell's share of the region, ``(cell)``, summing to 1.
        components
            At least 1. There are at least two cells.
        """

    @abstractmethod
    def transform(self, state: State, anomalies: Array) -> Array:
        """Return ``(time, component)``, each row from that row of ``(time, cell)`` alone.

        The rows are single days or weekly means.
        """
