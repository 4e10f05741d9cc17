"""The probability of so many days of a week beyond a temperature.

Such an event comes if the week's deciding day, such as its third warmest, passes the threshold.
That day follows the week's mean closely, so the distribution of the mean gives its probability,
whatever the forecast rests on and however rare the event is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from swelter.climate.annual_cycle import Array
from swelter.climate.weekly import WEEKS_A_YEAR, in_season
from swelter.extension.forecaster import State
from swelter.forecast.blocks import Event
from swelter.forecast.data.series import ForecastData
from swelter.forecast.fitting.distribution import seasonal_moments
from swelter.forecast.fitting.training_data import TrainingData

LEVELS = (np.arange(100) + 0.5) / 100
"""The quantiles that stand for a distribution."""
DECIMALS = 3
"""Temperatures are compared at so many, as single precision moves 28.1 off itself."""
MAX_ROUNDING = 1.01
"""In K. A wider gap between values around the threshold is not from rounding."""


@dataclass(frozen=True)
class EventFit:
    """How far an event's deciding day lies from its week's mean, in one place."""

    event: Event
    state: State
    """``threshold`` in degC, midway between the values that the data can take; that distance's
    ``slope(cell)`` on the residual, and the seasonal ``moments`` of the rest; and the ``quantiles``
    of the residuals over their seasonal spread."""

    @classmethod
    def fit(cls, event: Event, training: TrainingData) -> Self:
        """Fit on every whole week that had arrived before the first test forecast."""
        data, place = training.data, training.place
        steps = data.index[: -(7 * 8 + data.latency)]
        days = np.sort(event.sign * data.days_of(place, steps).round(DECIMALS), axis=-1)
        distance = event.sign * (days[..., -event.days] - days.mean(axis=-1))
        residuals = np.where(np.isfinite(distance), data.observed(place, steps), np.nan)
        slope = np.nansum(distance * residuals, axis=0) / np.nansum(residuals**2, axis=0).clip(1e-9)
        starts, even = data.steps.week_start(steps), np.ones((WEEKS_A_YEAR, len(slope)))
        scaled = residuals / in_season(data.trend.spread(training.cells), starts)

        limit = event.sign * event.threshold
        short = np.max(days, where=days <= limit, initial=-np.inf)
        beyond = np.min(days, where=days > limit, initial=np.inf)
        limit = (short + beyond) / 2 if beyond - short <= MAX_ROUNDING else limit
        state = {
            "threshold": np.array([event.sign * limit]),
            "slope": slope,
            "moments": seasonal_moments(distance - slope * residuals, starts, even),
            "quantiles": np.nanquantile(scaled, LEVELS),
        }
        return cls(event, state)

    def probability(self, normal: Array, residuals: Array, starts: pd.DatetimeIndex) -> Array:
        """Return ``(week, cell)``, from the ``residuals (week, cell, level)`` at the `LEVELS`."""
        centre, spread = (in_season(each, starts)[..., None] for each in self.state["moments"])
        deciding = normal[..., None] + residuals * (1 + self.state["slope"][:, None]) + centre
        excess = self.event.sign * (deciding - self.state["threshold"])
        return np.asarray(ndtr(excess / spread).mean(axis=-1))

    def usual(self, data: ForecastData, place: str, starts: pd.DatetimeIndex) -> Array:
        """Return the probability from the normal and the season alone, ``(week, cell)``."""
        cells = data.cells(place)
        residuals = in_season(data.trend.spread(cells), starts)[..., None] * self.state["quantiles"]
        return self.probability(data.trend.normal(cells, starts), residuals, starts)


def event_came(event: Event, data: ForecastData, place: str, steps: Array) -> Array:
    """Return 1 or 0 for the weeks that end with some steps; NaN if missing days leave it open."""
    days = data.days_of(place, steps).round(DECIMALS)
    count = (event.sign * (days - event.threshold) > 0).sum(axis=-1)
    settled = (count >= event.days) | (count + np.isnan(days).sum(axis=-1) < event.days)
    # A week in progress would be scored early only if the event had come.
    return np.where(settled & np.isfinite(data.observed(place, steps)), count >= event.days, np.nan)
