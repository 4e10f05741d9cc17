"""The part of a region's temperature that the calendar explains, and its spread by season."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.climate.weekly import WEEKS_A_YEAR, first_day, in_season, in_years, weeks_apart
from swelter.errors import DataError

SPREAD_SMOOTHING_WEEKS = 3
"""The standard deviation of the Gaussian that smooths the variance round the year."""
THRESHOLDS = {"below": 1 / 3, "above": 2 / 3, "hot": 0.9}
THRESHOLD_WEEKS = 3
"""A threshold is a quantile of the weeks within so many of its time of year."""


@dataclass(frozen=True)
class Trend:
    """A linear trend and harmonics for each region, fitted on the training years alone.

    Its methods take regions, or cells of a grid, and the first days of some weeks. They return
    ``(week, region)``.
    """

    fitted: xr.Dataset
    """``coefficients(term, region)``; the residual's ``scale(region)``, and on ``(week_of_year,
    region)`` its smooth ``spread`` and the `THRESHOLDS`; the temperature's ``mean`` and ``sd`` on
    the same dimensions; and the harmonics' ``period`` in years."""

    @classmethod
    def fit(
        cls, temperature: pd.DataFrame, years: tuple[int, ...], periods: tuple[float, ...]
    ) -> Self:
        """Fit the means of weeks counted from 1 January, ``(week, region)`` in degC."""
        training = temperature[in_years(temperature.index, years)]
        terms = _terms(first_day(training.index), np.array(periods))
        coefficients = np.column_stack(
            [
                np.linalg.lstsq(terms[np.isfinite(values)], values[np.isfinite(values)])[0]
                for values in training.to_numpy().T
            ]
        )
        residuals = training - terms @ coefficients
        squares = residuals**2
        if (flat := squares.columns[squares.mean() < 1e-8]).size:
            raise DataError(
                f"response: the temperature of '{flat[0]}' is the same every year, so there is "
                "nothing to forecast.",
                "Check that the data are not a climatology or a fill value",
            )
        season, apart = training.index % WEEKS_A_YEAR, weeks_apart()
        kernel = np.exp(-0.5 * (apart / SPREAD_SMOOTHING_WEEKS) ** 2)
        variance = kernel @ squares.groupby(season).mean().to_numpy() / kernel.sum(1, keepdims=True)
        quantiles = np.stack(
            [
                np.nanquantile(residuals[near[season]], list(THRESHOLDS.values()), axis=0)
                for near in apart <= THRESHOLD_WEEKS
            ],
            axis=1,
        )
        seasonal = ("week_of_year", "region")
        fitted = {
            "coefficients": (("term", "region"), coefficients),
            "scale": ("region", np.sqrt(squares.mean().to_numpy())),
            "spread": (seasonal, np.sqrt(variance)),
            "mean": (seasonal, training.groupby(season).mean().to_numpy()),
            "sd": (seasonal, training.groupby(season).std().to_numpy()),
            **{name: (seasonal, each) for name, each in zip(THRESHOLDS, quantiles, strict=True)},
        }
        coords = {"region": list(temperature.columns), "period": np.array(periods, float)}
        return cls(xr.Dataset(fitted, coords))

    def normal(self, regions: Sequence[str], days: pd.DatetimeIndex) -> Array:
        """Return the trend plus the harmonics, in degC: the ``climatology`` forecast."""
        return _terms(days, self.fitted["period"].to_numpy()) @ self._of("coefficients", regions)

    def scale(self, regions: Sequence[str]) -> Array:
        """Return each residual's standard deviation, in K."""
        return self._of("scale", regions)

    def spread(self, regions: Sequence[str]) -> Array:
        """Return the residual's standard deviation in each week of the year, in K."""
        return self._of("spread", regions)

    def thresholds(self, regions: Sequence[str], days: pd.DatetimeIndex) -> Array:
        """Return the residuals at the `THRESHOLDS`, ``(threshold, week, region)`` in K."""
        return np.stack([in_season(self._of(name, regions), days) for name in THRESHOLDS])

    def ordinary(self, regions: Sequence[str], days: pd.DatetimeIndex) -> tuple[Array, Array]:
        """Return the residuals between which a week is not extreme, that is, ``|z| <= 1``."""
        mean, sd = (in_season(self._of(name, regions), days) for name in ("mean", "sd"))
        centre = mean - self.normal(regions, days)
        return centre - sd, centre + sd

    def _of(self, name: str, regions: Sequence[str]) -> Array:
        return self.fitted.variables[name].values[..., [self._columns[each] for each in regions]]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {region: n for n, region in enumerate(self.fitted["region"].to_numpy().tolist())}


def _terms(days: pd.DatetimeIndex, periods: Array) -> Array:
    middle = days.year.to_numpy() - 2000 + (days.day_of_year.to_numpy() + 2.5) / 365.25
    angles = 2 * np.pi * middle[:, None] / periods
    return np.column_stack([np.ones(len(days)), middle, np.sin(angles), np.cos(angles)])
