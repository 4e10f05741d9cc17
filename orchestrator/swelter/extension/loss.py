"""What networks are trained on: cross-entropy for extreme days, and squared error for degrees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swelter.extension.inputs import Days, Floats


@dataclass(frozen=True)
class ClassTargets:
    """Some days, whether each is extreme (1 or 0), and what each weighs in the loss."""

    days: Days
    extreme: Floats
    weight: Floats

    @classmethod
    def of(cls, days: Days, extreme: NDArray[np.bool_], extreme_weight: float) -> "ClassTargets":
        """Pick ``days`` from the labels of all days; an ordinary day weighs one."""
        days = np.arange(len(extreme))[days]  # kernels read these positions unchecked
        weight = np.where(extreme[days], extreme_weight, 1)
        return cls(days, extreme[days].astype(np.float32), weight.astype(np.float32))

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, which: Days | slice) -> "ClassTargets":
        return ClassTargets(self.days[which], self.extreme[which], self.weight[which])

    def loss(self, log_odds: NDArray[np.floating]) -> float:
        """Return the weighted mean cross-entropy of the log-odds of these days, in nats."""
        against = (1 - 2 * self.extreme) * log_odds.astype(np.float64)
        return float(np.average(np.logaddexp(0, against), weights=self.weight))

    def gradients(self, log_odds: NDArray[np.floating]) -> Floats:
        """Return the derivative of `loss` with respect to each day's log-odds."""
        probability = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
        return (probability - self.extreme) * (self.weight / self.weight.sum())

    def balanced_accuracy(self, log_odds: Floats) -> float:
        """Return the mean of the two classes' hit rates, cutting at a probability of 0.5."""
        right = (log_odds > 0) == self.extreme
        return float(np.mean([right[self.extreme == label].mean() for label in (0, 1)]))


@dataclass(frozen=True)
class RegressionTargets:
    """Some days, the temperature anomaly of each in standard deviations, and what each weighs."""

    days: Days
    anomaly: Floats
    weight: Floats

    @classmethod
    def of(cls, days: Days, anomaly: NDArray[np.floating]) -> "RegressionTargets":
        """Pick ``days`` from the anomalies of all days; each weighs one."""
        days = np.arange(len(anomaly))[days]
        return cls(days, anomaly[days].astype(np.float32), np.ones(len(days), np.float32))

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, which: Days | slice) -> "RegressionTargets":
        return RegressionTargets(self.days[which], self.anomaly[which], self.weight[which])

    def loss(self, output: NDArray[np.floating]) -> float:
        """Return half the weighted mean squared error of a network's output on these days."""
        errors = output.astype(np.float64) - self.anomaly
        return float(np.average(errors**2, weights=self.weight) / 2)

    def gradients(self, output: NDArray[np.floating]) -> Floats:
        """Return the derivative of `loss` with respect to each day's output."""
        return (output - self.anomaly) * (self.weight / self.weight.sum())


Targets = ClassTargets | RegressionTargets
"""Days, with the output that a network should give for each."""
