"""One region's learning problem: what may be learnt from, and what is scored, at each step.

A row is the week of the latest data; its target is the residual ``lead`` weeks later. Every
guard against learning from the future is in this file.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from swelter.climate.weekly import WEEKS_A_YEAR, in_years
from swelter.errors import DataError, PluginError
from swelter.extension.forecaster import Array, Fold, Forecaster
from swelter.forecasting.study import Periods
from swelter.forecasting.weekly_data import WeeklyData
from swelter.util.seeds import derive_seed

FOLDS = 5
FIRST_FOLD_SHARE = 1 / 3
"""The first fold learns from this share of the training weeks, and the folds score the rest."""


class Problem:
    """The training and validation years of one region. The test years are cut off on entry."""

    def __init__(
        self, record: WeeklyData, region: str, years: Periods, extreme_weight: float, seed: int
    ) -> None:
        self.record, self.region, self.years = record.before(years.test[0]), region, years
        self.seed = derive_seed(seed, "forecast", region)
        self.names = [str(name) for name in self.record.predictors]
        self.inputs = self.record.inputs(self.names)
        self.scale = record.trend.scale(region)
        weeks, residual = self.record.weeks, self.record.residuals[region].to_numpy()
        cold, warm = record.trend.ordinary(region, weeks)
        self._known = np.isfinite(residual)
        self._target = np.nan_to_num(residual) / self.scale
        self._weight = np.where((residual < cold) | (residual > warm), extreme_weight, 1.0)
        self._weight *= self._known & in_years(weeks, (*years.train, *years.validation))

    def targets(self, leads: Sequence[int]) -> tuple[Array, Array]:
        """Return targets and weights, ``(week, lead)``. A week with either end unknown weighs 0."""

        def ahead(values: Array) -> Array:
            return np.column_stack([np.pad(values[lead:], (0, lead)) for lead in leads])

        return ahead(self._target), ahead(self._weight) * self._known[:, None]

    def folds(self, lead: int) -> list[Fold]:
        """Return the rolling-origin folds of the training years."""
        rows = np.flatnonzero(self.targets([lead])[1][: self._row(self.years.validation[0]) - lead])
        shares = np.linspace(FIRST_FOLD_SHARE, 1, FOLDS + 1)
        edges = np.append(rows, rows[-1] + 1)[np.round(shares * len(rows)).astype(int)].tolist()
        return [Fold(start - lead, slice(start, stop)) for start, stop in pairwise(edges)]

    def validation(self, lead: int) -> Fold:
        """Return the fold that learns from the training years and scores the validation years."""
        start = self._row(self.years.validation[0]) - lead
        fold = Fold(start - lead, slice(start, self.final_stop(lead)))
        if not self.targets([lead])[1][fold.scored].any():
            raise DataError(
                f"years.validation: no week of '{self.region}' can be scored at lead {lead}, "
                "because of gaps.",
                "Name more years",
            )
        return fold

    def final_stop(self, lead: int) -> int:
        """Return the end of the rows whose targets are known before any test forecast is issued."""
        return min(self._row(self.years.test[0]) - 2 * lead, len(self.inputs))

    def seed_of(self, forecaster: Forecaster) -> int:
        """Return the seed of a forecaster here, which no other forecaster or region affects."""
        return derive_seed(self.seed, forecaster.name)

    def hindcast(
        self, forecaster: Forecaster, columns: Array, leads: Sequence[int], folds: Sequence[Fold]
    ) -> Iterator[Array]:
        """Yield each fold's forecasts from some predictors, ``(sweep, scored week, lead)``."""
        inputs, seed = np.ascontiguousarray(self.inputs[:, columns]), self.seed_of(forecaster)
        made = forecaster.hindcast(inputs, *self.targets(leads), folds, seed)
        for fold, forecasts in zip(folds, made, strict=True):
            shape = (fold.scored.stop - fold.scored.start, len(leads))
            if forecasts.shape[1:] != shape or not np.isfinite(forecasts).all():
                raise PluginError(
                    f"the forecaster '{forecaster.name}' did not give one finite number for each "
                    "week.",
                    "Mend its `predict`, or remove it from `forecasters`",
                )
            yield forecasts

    def rmse(self, forecasts: Array, leads: Sequence[int], rows: slice) -> Array:
        """Return the weighted RMSE in K of ``(..., week, lead)`` over some rows."""
        targets, weights = (each[rows] for each in self.targets(leads))
        squares = (weights * (forecasts - targets) ** 2).sum(axis=-2)
        return self.scale * np.sqrt(squares / np.maximum(weights.sum(axis=0), 1))

    def _row(self, year: int) -> int:
        return int(year * WEEKS_A_YEAR - self.record.weeks[0])


def scored_rows(folds: Sequence[Fold]) -> slice:
    """Return the rows that consecutive folds score between them."""
    return slice(folds[0].scored.start, folds[-1].scored.stop)
