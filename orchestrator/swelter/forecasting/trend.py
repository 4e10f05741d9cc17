"""The part of a region's temperature that the calendar explains, and its spread by season."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.climate.weekly import WEEKS_A_YEAR, in_years
from swelter.errors import DataError

SPREAD_SMOOTHING_WEEKS = 3
"""The standard deviation of the Gaussian that smooths the variance round the year."""


@dataclass(frozen=True)
class Trend:
    """A linear trend and harmonics for each region, fitted on the training years alone."""

    fitted: xr.Dataset
    """``coefficients(term, region)``; the residual's ``scale(region)`` and its smooth
    ``spread(week_of_year, region)``; the temperature's ``mean`` and ``sd`` on the same dimensions;
    and the harmonics' ``period`` in years."""

    @classmethod
    def fit(
        cls, temperature: pd.DataFrame, years: tuple[int, ...], periods: tuple[float, ...]
    ) -> Self:
        """Fit weekly means, ``(week, region)`` in degC."""
        training = temperature[in_years(temperature.index, years)]
        terms = _terms(training.index.to_numpy(), np.array(periods))
        coefficients = np.column_stack(
            [
                np.linalg.lstsq(terms[np.isfinite(values)], values[np.isfinite(values)])[0]
                for values in training.to_numpy().T
            ]
        )
        squares = (training - terms @ coefficients) ** 2
        if (flat := squares.columns[squares.mean() < 1e-8]).size:
            raise DataError(
                f"response: the temperature of '{flat[0]}' is the same every year, so there is "
                "nothing to forecast.",
                "Check that the data are not a climatology or a fill value",
            )
        season = training.index % WEEKS_A_YEAR
        apart = np.abs(np.subtract.outer(*2 * [np.arange(WEEKS_A_YEAR)]))
        kernel = np.exp(
            -0.5 * (np.minimum(apart, WEEKS_A_YEAR - apart) / SPREAD_SMOOTHING_WEEKS) ** 2
        )
        variance = kernel @ squares.groupby(season).mean().to_numpy() / kernel.sum(1, keepdims=True)
        seasonal = ("week_of_year", "region")
        fitted = {
            "coefficients": (("term", "region"), coefficients),
            "scale": ("region", np.sqrt(squares.mean().to_numpy())),
            "spread": (seasonal, np.sqrt(variance)),
            "mean": (seasonal, training.groupby(season).mean().to_numpy()),
            "sd": (seasonal, training.groupby(season).std().to_numpy()),
        }
        coords = {"region": list(temperature.columns), "period": np.array(periods, float)}
        return cls(xr.Dataset(fitted, coords))

    def normal(self, region: str, weeks: Array) -> Array:
        """Return the trend plus the harmonics, in degC: the ``climatology`` forecast."""
        terms = _terms(weeks, self.fitted["period"].to_numpy())
        return terms @ self.fitted["coefficients"].sel(region=region).to_numpy()

    def scale(self, region: str) -> float:
        """Return the residual's standard deviation, in K."""
        return float(self.fitted["scale"].sel(region=region))

    def spread(self, region: str, weeks: Array) -> Array:
        """Return the residual's standard deviation at those times of year, in K."""
        return self._in_season("spread", region, weeks)

    def ordinary(self, region: str, weeks: Array) -> tuple[Array, Array]:
        """Return the residuals between which a week is not extreme, that is, ``|z| <= 1``."""
        centre = self._in_season("mean", region, weeks) - self.normal(region, weeks)
        sd = self._in_season("sd", region, weeks)
        return centre - sd, centre + sd

    def _in_season(self, name: str, region: str, weeks: Array) -> Array:
        return self.fitted[name].sel(region=region).to_numpy()[weeks % WEEKS_A_YEAR]


def _terms(weeks: Array, periods: Array) -> Array:
    year, of_year = np.divmod(weeks, WEEKS_A_YEAR)
    middle = year - 2000 + (7 * of_year + 3.5) / 365.25
    angles = 2 * np.pi * middle[:, None] / periods
    return np.column_stack([np.ones(len(weeks)), middle, np.sin(angles), np.cos(angles)])
