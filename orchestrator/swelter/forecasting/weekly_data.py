"""The weekly table that forecasts are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from swelter.climate.annual_cycle import Array
from swelter.climate.weekly import WEEKS_A_YEAR, in_years
from swelter.errors import DataError
from swelter.forecasting.reduction import predictor_name
from swelter.forecasting.size import MAX_PREDICTORS
from swelter.forecasting.study import Periods
from swelter.forecasting.trend import Trend
from swelter.util.years import format_years

MAX_MISSING = 0.2
"""The largest share of a period's weeks that a predictor may lack."""
MIN_WEEKS = 26
"""The fewest weeks with a temperature in each period."""


def own_predictor(region: str) -> str:
    """Return the name of a region's latest residual as a predictor."""
    return predictor_name("response", region, "residual")


def save_weekly(table: pd.DataFrame, path: Path) -> None:
    """Write a table of weeks as NetCDF."""
    coords = {"week": table.index.to_numpy(), "name": table.columns.to_numpy(str)}
    xr.DataArray(table.to_numpy(float), coords).to_netcdf(path)


def load_weekly(path: Path) -> pd.DataFrame:
    """Read what `save_weekly` wrote."""
    return pd.DataFrame(xr.load_dataarray(path).to_pandas()).rename_axis(index=None, columns=None)


@dataclass(frozen=True)
class WeeklyData:
    """Consecutive weeks, indexed by `swelter.climate.weekly.week_of`, with NaN where unknown."""

    trend: Trend
    residuals: pd.DataFrame
    """For each region, in K."""
    predictors: pd.DataFrame
    """Standardised on the training years. The regions' own residuals come first."""

    @classmethod
    def of(cls, trend: Trend, temperature: pd.DataFrame, series: Sequence[pd.DataFrame]) -> Self:
        """Join the regions' weekly temperature and the other predictors, on the former's weeks."""
        weeks = temperature.index.to_numpy()
        residuals = pd.DataFrame({r: temperature[r] - trend.normal(r, weeks) for r in temperature})
        own = pd.DataFrame({own_predictor(r): residuals[r] / trend.scale(r) for r in residuals})
        predictors = pd.concat([own, *(each.reindex(weeks) for each in series)], axis=1)
        if predictors.columns.has_duplicates:
            twice = predictors.columns[predictors.columns.duplicated()][0]
            raise DataError(
                f"predictors: two blocks both give '{twice}'.", "Remove one, or rename its region"
            )
        if predictors.shape[1] > MAX_PREDICTORS:
            raise DataError(
                f"predictors: there are {predictors.shape[1]:,}, and the limit is "
                f"{MAX_PREDICTORS:,}.",
                "Ask for fewer `components`, regions or variables",
            )
        return cls(trend, residuals, predictors)

    @property
    def weeks(self) -> Array:
        """The weeks' numbers."""
        return self.residuals.index.to_numpy()

    def inputs(self, predictors: Sequence[str]) -> Array:
        """Return predictors as a forecaster gets them. A gap counts as climatology, zero."""
        return np.ascontiguousarray(self.predictors[list(predictors)].fillna(0), np.float32)

    def before(self, year: int) -> Self:
        """Return the record as it stood on 1 January of a year."""
        return self.at(self.weeks < year * WEEKS_A_YEAR)

    def at(self, rows: Array) -> Self:
        """Return some consecutive weeks."""
        return type(self)(self.trend, self.residuals[rows], self.predictors[rows])

    def save(self, folder: Path) -> None:
        """Write it as NetCDF files."""
        self.trend.fitted.to_netcdf(folder / "trend.nc")
        save_weekly(self.residuals, folder / "residuals.nc")
        save_weekly(self.predictors, folder / "predictors.nc")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        tables = (load_weekly(folder / f"{name}.nc") for name in ("residuals", "predictors"))
        return cls(Trend(xr.load_dataset(folder / "trend.nc")), *tables)

    def describe(self, region: str, years: Periods) -> str:
        """Return how much a region's forecasters have to learn from."""
        known = self.weeks[self.residuals[region].notna()]
        counts = ", ".join(f"{in_years(known, named).sum()} {period}" for period, named in years)
        return (
            f"weeks: {counts}; {self.predictors.shape[1]} predictors; the residual's standard "
            f"deviation is {self.trend.scale(region):.2f} K"
        )

    def check(self, years: Periods) -> list[str]:
        """Refuse years that the data do not reach, and return a sentence on each kind of gap."""
        notes = []
        for period, named in years:
            rows = in_years(self.weeks, named)
            for region, known in self.residuals[rows].notna().items():
                absent = set(named) - set((known.index[known] // WEEKS_A_YEAR).tolist())
                if absent or known.sum() < MIN_WEEKS:
                    lack = (
                        f"no week in {format_years(absent)}" if absent else f"{known.sum()} weeks"
                    )
                    raise DataError(
                        f"years.{period}: the temperature of '{region}' has {lack}.",
                        f"Name years that the data cover, with at least {MIN_WEEKS} weeks in all",
                    )
            lost = len(named) * WEEKS_A_YEAR - self.residuals[rows].count()
            if lost.any():
                counts = ", ".join(f"{n} in {region}" for region, n in lost[lost > 0].items())
                notes.append(f"Some {period} weeks have no temperature and are left out: {counts}.")
            missing = self.predictors[rows & self.residuals.notna().any(axis=1)].isna()
            worst = missing.mean().idxmax()
            if missing[worst].mean() > MAX_MISSING:
                raise DataError(
                    f"years.{period}: the predictor '{worst}' is missing in "
                    f"{missing[worst].mean():.0%} of the weeks, and the limit is "
                    f"{MAX_MISSING:.0%}.",
                    "Name years that its data cover, or leave it out",
                )
            if gaps := missing.any(axis=1).sum():
                notes.append(
                    f"{gaps} {period} weeks lack a predictor, most often {worst}. There it counts "
                    "as its climatology."
                )
        return notes
