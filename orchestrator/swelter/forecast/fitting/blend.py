"""Forecasting one place at every lead. Test and live forecasts both come from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from swelter.climate.annual_cycle import Array
from swelter.climate.weekly import in_season
from swelter.extension.forecaster import Forecaster, State
from swelter.forecast.data.series import ForecastData
from swelter.forecast.data.trend import THRESHOLDS
from swelter.forecast.fitting.distribution import outlook
from swelter.forecast.fitting.outside import OutsideFit
from swelter.forecast.fitting.refit import Fit, save_arrays
from swelter.forecast.grid import long_table
from swelter.forecast.steps import Steps, Weekday

PROBABILITIES = ["p_below", "p_normal", "p_above", "p_hot"]
CELL = ["lat", "lon"]
"""The columns that the forecasts of a grid have, and those of a region lack."""


@dataclass(frozen=True)
class WeightedFit:
    """A fit, and its share in a forecast."""

    fit: Fit | OutsideFit
    weight: float


@dataclass(frozen=True)
class LeadModel:
    """The weighted fits for one lead, with the errors that give its intervals and probabilities."""

    lead: int
    fits: tuple[WeightedFit, ...]
    moments: Array
    """The centre and the spread of its errors in K, ``(2, week of the year, cell)``."""
    errors: pd.DataFrame
    """Past errors, standardised by those, ``(week, cell)``, by the last step of their weeks."""


@dataclass(frozen=True)
class Blend:
    """A forecaster, or the blend of several."""

    name: str
    region: str
    lead_models: tuple[LeadModel, ...]
    """A forecast follows the first at its lead that it can: one may need an outside forecast."""
    level: float
    """The intervals' coverage."""
    issue: Weekday | None
    """The weekday of the weekly issues, whose errors it keeps."""
    first_year: int
    """The model has learnt from the years before this, and does not forecast them."""

    @property
    def fits(self) -> list[Fit | OutsideFit]:
        """Every fit that a forecast may need."""
        fits = (each.fit for model in self.lead_models for each in model.fits)
        return list({(fit.name, fit.lead): fit for fit in fits}.values())

    @property
    def predictors(self) -> list[str]:
        """Every predictor that a forecast needs."""
        return list(dict.fromkeys(name for fit in self.fits for name in fit.predictors))

    def history(self, steps: Steps) -> int:
        """Return how many steps of data a forecast needs."""
        return max(fit.history(steps) for fit in self.fits)

    def forecast(self, data: ForecastData, steps: Array | None = None) -> tuple[pd.DataFrame, Self]:
        """Forecast from the end of some steps, each from the data that had arrived by then.

        Parameters
        ----------
        steps
            By default those before the weekly issues. Where the place's own latest week is
            missing, nothing is issued.

        Returns
        -------
        pandas.DataFrame
            ``region, lead, model, issued, valid``, and on a grid ``lat, lon``;
            ``forecast, lower, upper, observed`` as residuals in K, and each again with
            ``_temperature`` in degC; ``normal``, which is the difference; ``cold`` and ``warm``,
            the residuals beyond which a week is extreme; the `PROBABILITIES`, with the residuals
            ``below, above, hot`` that they refer to; and ``crps`` in K.
        Blend
            The model, with the errors of all weekly issues in these data added to its own.
        """
        regular = data.steps.regular(data.index, self.issue)
        made = [
            self._follow(r, data, regular if steps is None else steps) for r in self.lead_models
        ]
        table = pd.concat([table for table, _ in made], ignore_index=True)
        keys = ["lead", "issued", *data.where()]
        table = table.drop_duplicates(keys).sort_values(keys, ignore_index=True)
        return table, replace(self, lead_models=tuple(model for _, model in made))

    def _follow(
        self, model: LeadModel, data: ForecastData, steps: Array
    ) -> tuple[pd.DataFrame, LeadModel]:
        cells, axis, ahead = (data.cells(self.region), data.steps, model.lead * data.steps.per_week)
        regular = axis.regular(data.index, self.issue)
        unseen = regular[regular + ahead > model.errors.index.to_numpy().max(initial=-(2**62))]
        latest = np.union1d(steps, unseen)
        latest = latest[
            (latest >= data.index[0] + self.history(axis) - 1)
            & (axis.week_start(latest + ahead).year >= self.first_year)
        ]
        forecast = np.where(np.isnan(data.latest_week(self.region, latest)), np.nan, 0.0)
        for each in model.fits if latest.size else ():
            forecast += each.weight * each.fit.predict(data, self.region, latest)
        forecast *= data.trend.scale(cells)
        observed, days = data.observed(self.region, latest + ahead), axis.week_start(latest + ahead)
        centre, spread = (in_season(each, days) for each in model.moments)
        outcome = (observed - forecast - centre) / spread
        new = pd.DataFrame(outcome, latest + ahead)[np.isin(latest, unseen)].dropna(how="all")
        model = replace(model, errors=pd.concat([model.errors, new]))

        asked = np.isin(latest, steps)
        latest, forecast, observed, centre, spread, outcome = (
            each[asked] for each in (latest, forecast, observed, centre, spread, outcome)
        )
        days = days[asked]
        edges, middle = data.trend.thresholds(cells, days), forecast + centre
        likely = outlook(
            model.errors, latest - data.latency, self.level, (edges - middle) / spread, outcome
        )
        reach, normal = likely.half_width * spread, data.trend.normal(cells, days)
        residuals = {
            "forecast": forecast,
            "lower": middle - reach,
            "upper": middle + reach,
            "observed": observed,
        }
        below, not_above, not_hot = likely.below
        chances = (below, not_above - below, 1 - not_above, 1 - not_hot)
        values = {
            "issued": axis.issued(latest).to_numpy()[:, None],
            "valid": days.to_numpy()[:, None],
            **data.where(),
            **residuals,
            **{f"{name}_temperature": each + normal for name, each in residuals.items()},
            "normal": normal,
            **dict(zip(("cold", "warm"), data.trend.ordinary(cells, days), strict=True)),
            **dict(zip(PROBABILITIES, chances, strict=True)),
            **dict(zip(THRESHOLDS, edges, strict=True)),
            "crps": likely.crps * spread,
        }
        labels = {"region": self.region, "lead": model.lead, "model": self.name}
        return long_table(labels | values, np.isfinite(forecast)), model


def save_lead_models(blend: Blend, folder: Path) -> list[dict[str, Any]]:
    """Write a model's fits and errors, and return what `load_lead_models` must be told of them."""
    (folder / "fits").mkdir()
    arrays: State = {}
    for fit in blend.fits:
        if isinstance(fit, Fit):
            replace(fit, hindcast=np.empty(0)).save(folder / "fits")
        else:
            arrays[f"bias.{fit.name}.{fit.lead}"] = fit.bias
    for number, model in enumerate(blend.lead_models):
        arrays[f"moments.{number}"] = model.moments
        arrays[f"errors.{number}"] = model.errors.to_numpy(np.float32)
        arrays[f"steps.{number}"] = model.errors.index.to_numpy(np.int64)
    save_arrays(arrays, folder / "errors.safetensors")
    return [
        {"lead": model.lead, "weights": {each.fit.name: each.weight for each in model.fits}}
        for model in blend.lead_models
    ]


def load_lead_models(
    folder: Path, saved: Sequence[Mapping[str, Any]], forecasters: Sequence[Forecaster]
) -> tuple[LeadModel, ...]:
    """Read what `save_lead_models` wrote."""
    arrays, named = load_file(folder / "errors.safetensors"), {f.name: f for f in forecasters}

    def fit(name: str, lead: int) -> Fit | OutsideFit:
        if name in named:
            return Fit.load(folder / "fits", named[name], lead)
        return OutsideFit(name, lead, arrays[f"bias.{name}.{lead}"], np.empty(0))

    return tuple(
        LeadModel(
            model["lead"],
            tuple(WeightedFit(fit(name, model["lead"]), w) for name, w in model["weights"].items()),
            arrays[f"moments.{number}"],
            pd.DataFrame(arrays[f"errors.{number}"], arrays[f"steps.{number}"]),
        )
        for number, model in enumerate(saved)
    )
