"""Forecasting one region at every lead. Test and live forecasts both come from here."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from swelter.climate.weekly import WEEKS_A_YEAR, first_day, week_of
from swelter.forecasting.intervals import half_widths
from swelter.forecasting.refit import Fit
from swelter.forecasting.weekly_data import WeeklyData, own_predictor


@dataclass(frozen=True)
class Part:
    """A fit, and its share in the forecast at its lead."""

    fit: Fit
    weight: float


@dataclass(frozen=True)
class Mixture:
    """A forecaster, or the blend of several, with the errors that give its intervals."""

    name: str
    region: str
    parts: tuple[Part, ...]
    errors: dict[int, pd.Series]
    """For each lead, past errors in units of the season's spread, by the week they were for."""
    level: float
    """Of the intervals."""
    first_year: int
    """The model has learnt from the years before this, and does not forecast them."""

    @property
    def predictors(self) -> list[str]:
        """Every predictor that a forecast needs."""
        used = (name for part in self.parts for name in part.fit.predictors)
        return list(dict.fromkeys([own_predictor(self.region), *used]))

    @property
    def memory(self) -> int:
        """How many weeks of data a forecast needs."""
        return max(part.fit.forecaster.memory() for part in self.parts)

    def forecast(self, record: WeeklyData) -> pd.DataFrame:
        """Return every forecast that a record allows, each from the data before its issue.

        Returns
        -------
        pandas.DataFrame
            ``region, lead, model, issued, valid``; ``forecast, lower, upper, observed`` as
            residuals in K, and each again with ``_temperature`` in degC; ``normal``, which is
            the difference; and ``cold`` and ``warm``, the residuals beyond which a week is
            extreme. A week whose own temperature is missing issues nothing.
        """
        return pd.concat([self._at_lead(record, lead) for lead in self.errors], ignore_index=True)

    def remembering(self, forecasts: pd.DataFrame, record: WeeklyData) -> Self:
        """Return the model with the errors of some of its forecasts added to those it knows."""
        errors = dict(self.errors)
        for lead, rows in forecasts.groupby("lead"):
            valid = week_of(pd.DatetimeIndex(rows["valid"]))
            error = (rows["observed"] - rows["forecast"]).to_numpy()
            new = pd.Series(error / record.trend.spread(self.region, valid), valid).dropna()
            errors[lead] = errors[lead].combine_first(new)
        return replace(self, errors=errors)

    def _at_lead(self, record: WeeklyData, lead: int) -> pd.DataFrame:
        trend, residuals = record.trend, record.residuals[self.region]
        issues = residuals.notna().to_numpy() & (np.arange(len(residuals)) >= self.memory - 1)
        issues &= record.weeks + lead >= self.first_year * WEEKS_A_YEAR
        latest, valid = record.weeks[issues], record.weeks[issues] + lead
        mixed = sum(p.weight * p.fit.predict(record) for p in self.parts if p.fit.lead == lead)
        table = pd.DataFrame(
            {
                "region": self.region,
                "lead": lead,
                "model": self.name,
                "issued": first_day(latest + 1),
                "valid": first_day(valid),
                "forecast": trend.scale(self.region) * np.asarray(mixed, float)[issues],
                "observed": residuals.reindex(valid).to_numpy(),
            }
        )
        errors = self.remembering(table, record).errors[lead]
        reach = half_widths(errors, latest, self.level) * trend.spread(self.region, valid)
        table.insert(6, "lower", table["forecast"] - reach)
        table.insert(7, "upper", table["forecast"] + reach)
        normal = trend.normal(self.region, valid)
        for name in ("forecast", "lower", "upper", "observed"):
            table[f"{name}_temperature"] = table[name] + normal
        cold, warm = trend.ordinary(self.region, valid)
        return table.assign(normal=normal, cold=cold, warm=warm)
