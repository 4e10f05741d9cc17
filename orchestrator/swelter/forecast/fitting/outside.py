"""An outside forecast of a given age, as one of a blend's fits."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from swelter.climate.annual_cycle import Array
from swelter.data.messages import listed
from swelter.forecast.data.outside import Ages
from swelter.forecast.data.series import ForecastData
from swelter.forecast.fitting.training_data import TrainingData
from swelter.forecast.steps import DAYS, Steps

AGES = ((0, 0), (1, 1), (2, 2), (3, 3), (4, 5), (6, 7), (8, 10), (11, 14))
"""The ages of an issue, in days since it arrived, that have their own weights and errors."""
WITHIN_A_WEEK, ANY_AGE = (0, 6), (0, AGES[-1][1])
BIAS_TERMS = {26: 1, 104: 3, 260: 4}
"""With so many past weeks, a fixed bias is a constant; has an annual cycle; and a trend too."""


@dataclass(frozen=True)
class OutsideFit:
    """An outside forecast of one place at one lead, from the newest issue of some ages."""

    predictors: ClassVar[tuple[str, ...]] = ()

    name: str
    lead: int
    ages: Ages = WITHIN_A_WEEK
    raw: bool = False
    """Whether its running bias is left in."""
    bias: Array = field(default_factory=lambda: np.empty(0))
    """Without drift: the coefficients in K of a constant, the annual cycle and a trend."""

    def with_fixed_bias(self, training: TrainingData) -> Self:
        """Fit the bias on the weeks that had ended before the test years' first forecast."""
        data, past = training.data, slice(training.final_stop(self.lead))
        theirs = self.predict(data, training.place, training.steps) * data.trend.scale(
            training.cells
        )
        errors = (theirs - training.observed(self.lead))[past]
        known = np.isfinite(errors) & (training.weights(self.lead)[past, None] > 0)
        weeks = known.any(axis=1).sum()
        count = max((n for least, n in BIAS_TERMS.items() if weeks >= least), default=0)
        terms = _bias_terms(data.steps, training.steps[past])[:, :count]
        by_cell = [
            np.linalg.lstsq(terms[k], e[k])[0] for e, k in zip(errors.T, known.T, strict=True)
        ]
        return replace(self, bias=np.column_stack(by_cell))

    def history(self, steps: Steps) -> int:
        """Return how many steps of data a forecast needs."""
        return 1

    def predict(self, data: ForecastData, place: str, steps: Array) -> Array:
        """Return its standardised forecasts, ``(step, cell)``; NaN where none had arrived."""
        theirs, _ = data.outside_weeks(self.name, place, self.lead, steps, self.ages, raw=self.raw)
        if self.bias.size:
            bias = self.bias.reshape(len(self.bias), -1)
            theirs = theirs - _bias_terms(data.steps, steps)[:, : len(bias)] @ bias
        return theirs / data.trend.scale(data.cells(place))

    def issued(self, data: ForecastData, place: str, steps: Array) -> Array:
        """Return the day, from 1970, of the issue that each forecast takes; NaN if none."""
        return data.outside_weeks(self.name, place, self.lead, steps, self.ages)[1]


def outside_cautions(forecasts: pd.DataFrame) -> list[str]:
    """Return a sentence on each outside forecast that was late or missing for one day's issue."""

    def where(rows: pd.DataFrame) -> str:
        regions = rows["region"].unique()
        return f" for {listed(regions)}" if len(regions) < forecasts["region"].nunique() else ""

    sentences = []
    for column in forecasts.filter(regex="^status_"):
        name, status = str(column).removeprefix("status_"), forecasts[column]
        late, missing = (forecasts[status == each] for each in ("late", "missing"))
        if len(late):
            sentences.append(
                f"{name} is late{where(late)}: its forecast of {late[f'issued_{name}'].min()} "
                "stands in, with wider intervals."
            )
        if len(missing):
            leads = sorted(set(missing["lead"]))
            weeks = f"week{'s' if len(leads) > 1 else ''} {', '.join(map(str, leads))}"
            sentences.append(
                f"{name} is missing{where(missing)}: the forecast does without it for {weeks}."
            )
    return sentences


def _bias_terms(axis: Steps, steps: Array) -> Array:
    years = DAYS.of(axis.issued(steps)) / 365.25 - 40
    angle = 2 * np.pi * years
    return np.column_stack([np.ones(len(years)), np.cos(angle), np.sin(angle), years])
