"""The days of the simulation, and random processes along them.

Every process is drawn day by day from a stream of its own, so a day's value depends neither on
how many days follow nor on which other variables are asked for.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Series = NDArray[np.float64]
MIDSUMMER = 203
"""The day of the year on which the northern hemisphere is warmest."""


@dataclass(frozen=True)
class Simulation:
    """A seed and a run of whole years, which a year of spin-up precedes."""

    seed: int
    first_year: int
    last_year: int
    variability: float = 0
    """The standard deviation of the global mean about the warming that CO2 gives, in kelvin."""

    @cached_property
    def time(self) -> pd.DatetimeIndex:
        """Every day, the spin-up included."""
        first, last = f"{self.first_year - 1}-01-01", f"{self.last_year}-12-31"
        return pd.date_range(first, last, unit="ns", name="time")

    @cached_property
    def summer(self) -> Series:
        """The seasonal cycle: 1 in the northern midsummer, -1 in midwinter."""
        return np.cos(2 * np.pi * (self.time.day_of_year.to_numpy() - MIDSUMMER) / 365.25)

    def stream(self, name: str) -> np.random.Generator:
        """Return the random stream of this name, at its start."""
        return np.random.default_rng([self.seed, *name.encode()])

    def red_noise(self, name: str, memory_days: float) -> Series:
        """Return a Gaussian AR(1) process of unit variance."""
        decay = np.exp(-1 / memory_days)
        shocks = self.stream(name).standard_normal(len(self.time))
        return remember(shocks * np.sqrt(1 - decay**2), decay)


def remember(shocks: NDArray[Any], decay: Any) -> NDArray[Any]:
    """Solve ``x[t] = decay * x[t - 1] + shocks[t]`` along the first axis, by doubling the reach."""
    state, reach = shocks.copy(), 1
    while np.max(np.abs(decay)) > 1e-4:
        state[reach:] += decay * state[:-reach]
        decay, reach = decay * decay, 2 * reach
    return state


def mean_before(series: Series, nearest: int, furthest: int) -> Series:
    """Return, for each day d, the mean of the days from ``d - furthest`` to ``d - nearest``."""
    lags = range(nearest, furthest + 1)
    # What wraps round from the end lands in the spin-up, which nobody sees.
    return np.mean([np.roll(series, lag) for lag in lags], axis=0)
