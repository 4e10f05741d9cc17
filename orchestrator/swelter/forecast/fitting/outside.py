"""Someone else's forecasts: reading them, laying them on our weeks, and correcting their bias."""

import logging
import unicodedata
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from swelter.climate.annual_cycle import Array
from swelter.data.tables.dates import parse_dates
from swelter.data.tables.numbers import parse_numbers
from swelter.data.tables.text import key, read_cells, read_text
from swelter.data.units import MISSING_MARKS
from swelter.errors import DataError
from swelter.forecast.data.series import ForecastData
from swelter.forecast.fitting.training_data import TrainingData
from swelter.forecast.steps import DAYS, Steps, rows_at
from swelter.forecast.study import Outside

MAX_RESIDUAL = 40
"""Kelvin. A forecast further than this from the normal is in other units."""
MIN_ANOMALY_OFFSET = 5
"""Kelvin. Where the normal is nearer to freezing, anomalies cannot be told from temperatures."""
MAX_AGE = 6
"""Days for which an issue is used after it has arrived, unless a newer one replaces it."""
MIN_DAYS_COVERED = 4
"""Of one of our weeks."""
BIAS_TERMS = {26: 1, 104: 3, 260: 4}
"""With so many past weeks, the bias is a constant; has an annual cycle too; and a trend too."""
ISSUED = "issued"

log = logging.getLogger(__name__)


def column_of(name: str, region: str, lead: int | str) -> str:
    """Return the name of a column of `read_outside`."""
    return f"{name}/{region}/{lead}"


@dataclass(frozen=True)
class OutsideFit:
    """An outside forecast of one region at one lead, less its bias."""

    predictors: ClassVar[tuple[str, ...]] = ()

    name: str
    lead: int
    bias: Array
    """In K, the coefficients of a constant, the annual cycle and a trend, as far as fitted."""
    hindcast: Array
    """As that of `swelter.forecast.fitting.refit.Fit`."""

    @classmethod
    def fit(cls, training: TrainingData, name: str, lead: int, *, correct: bool) -> Self:
        """Fit the bias on the weeks that had ended before the test years' first forecast."""
        data, past = training.data, slice(training.final_stop(lead))
        theirs = rows_at(data.outside[[column_of(name, training.place, lead)]], training.steps)
        error = (theirs - training.observed(lead))[past, 0]
        known = np.isfinite(error) & (training.weights(lead)[past] > 0)
        count = max((n for weeks, n in BIAS_TERMS.items() if known.sum() >= weeks), default=0)
        terms = _bias_terms(data.steps, training.steps[past][known])[:, : count * correct]
        bias = np.linalg.lstsq(terms, error[known])[0]
        hindcast = cls(name, lead, bias, np.empty(0)).predict(data, training.place, training.steps)
        hindcast[past.stop :] = np.nan
        return cls(name, lead, bias, hindcast)

    def history(self, steps: Steps) -> int:
        """Return how many steps of data a forecast needs."""
        return 1

    def predict(self, data: ForecastData, place: str, steps: Array) -> Array:
        """Return its standardised forecasts, ``(step, 1)``; NaN where none had arrived."""
        theirs = data.outside.reindex(columns=[column_of(self.name, place, self.lead)])
        bias = _bias_terms(data.steps, steps)[:, : len(self.bias)] @ self.bias
        return (rows_at(theirs, steps) - bias[:, None]) / data.trend.scale([place])


def read_outside(
    name: str, outside: Outside, leads: tuple[int, ...], data: ForecastData
) -> pd.DataFrame:
    """Return the newest of a table's forecasts that had arrived by the end of each step.

    Returns
    -------
    pandas.DataFrame
        For each region and lead, the residual in K over our week. Each day of that week takes the
        value of the period that covers it. For each region, a column `ISSUED` is 1 at the first
        step after each issue arrived.
    """
    table, axis = _residuals(outside, data), data.steps
    issued, columns = DAYS.of(axis.issued(data.index)), {}
    for region in data.places:
        own = table[table["region"] == region].sort_values(["issued", "valid"])
        arrived, valid = DAYS.of(own["issued"]) + outside.latency, DAYS.of(own["valid"])
        first, last = issued.searchsorted(arrived), issued.searchsorted(arrived + MAX_AGE, "right")
        for lead in leads:
            start = DAYS.of(axis.week_start(data.index + lead * axis.per_week))
            days = np.full((len(issued), 7), np.nan)
            # In order of issue, so that the newest is left.
            for a, b, day, value in zip(first, last, valid, own["forecast"], strict=True):
                into = start[a:b, None] + np.arange(7) - day
                days[a:b][(into >= 0) & (into < outside.days)] = value
            count = np.isfinite(days).sum(axis=1)
            mean = np.nansum(days, axis=1) / np.where(count >= MIN_DAYS_COVERED, count, np.nan)
            columns[column_of(name, region, lead)] = mean
        fresh = np.isin(np.arange(len(issued)), first[last > first])
        columns[column_of(name, region, ISSUED)] = np.where(fresh, 1, np.nan)
    return pd.DataFrame(columns, data.index)


def _bias_terms(axis: Steps, steps: Array) -> Array:
    years = DAYS.of(axis.issued(steps)) / 365.25 - 40
    angle = 2 * np.pi * years
    return np.column_stack([np.ones(len(years)), np.cos(angle), np.sin(angle), years])


def _residuals(outside: Outside, data: ForecastData) -> pd.DataFrame:
    """Return ``region, issued, valid, forecast``, as residuals from our trend."""
    path, table, axis = outside.path, _read(outside).dropna(), data.steps
    spellings = {_plain(region): region for region in data.places}
    respelt = table["region"].map(lambda region: spellings.get(_plain(region), region))
    table["region"] = table["region"].where(table["region"].isin(data.places), respelt)

    def refuse(wrong: pd.Series, cause: str, remedy: str) -> None:
        if wrong.any():
            raise DataError(f"{path}, line {table.index[wrong][0]}: {cause}.", remedy)

    refuse(table["region"] == "", "`region` is empty", "Name it in every row")
    if "issued" not in table:
        whole = table["lead"].between(1, 52) & (table["lead"] % 1 == 0)
        refuse(~whole, "`lead` must count weeks from 1", "Correct it, or give a column `issued`")
        steps = axis.of(table["valid"])
        back = axis.first_day(steps) - axis.first_day(steps - (table["lead"] - 1) * axis.per_week)
        table["issued"] = table["valid"] - back
    refuse(table["valid"] < table["issued"], "`valid` is before `issued`", "Check both dates")
    twice = table.duplicated(["region", "issued", "valid"])
    refuse(twice, "this forecast is given twice", "Give an ensemble's mean")
    strangers = sorted(set(table["region"]) - set(data.places))[:20]
    table = table[table["region"].isin(data.places)]
    if table.empty:
        raise DataError(
            f"{path}: no row is for the regions {', '.join(data.places)}.", "Check `region`."
        )
    if strangers:
        log.warning("%s: left out, as the study has no such region: %s", path, ", ".join(strangers))
    if "anomaly" in table:
        refuse(table["anomaly"].abs() > MAX_RESIDUAL, "that is no anomaly", "Give it in K")
        return table.assign(forecast=table["anomaly"])
    if not outside.units:
        raise DataError(f"{path}: the temperatures have no units.", "Add `units` under `outside`.")
    centred = pd.DatetimeIndex(table["valid"]) + pd.Timedelta(days=(outside.days - 7) // 2)
    regions = pd.Index(data.places).get_indexer(table["region"])
    normal = data.trend.normal(data.places, centred)[np.arange(len(table)), regions]
    celsius = table["temperature"] - (273.15 if outside.units == "K" else 0)
    forecast = celsius - normal
    wild = forecast.abs() > MAX_RESIDUAL
    refuse(wild, f"that is no mean temperature in {outside.units}", "Check `units`")
    if forecast.abs().mean() > max(2 * celsius.abs().mean(), MIN_ANOMALY_OFFSET):
        raise DataError(
            f"{path}: the temperatures lie around zero, {forecast.abs().mean():.0f} K from the "
            "normal, so they look like anomalies.",
            "If they are, call their column `anomaly`.",
        )
    return table.assign(forecast=forecast)


def _plain(name: str) -> str:
    return key(unicodedata.normalize("NFKC", name))


def _read(outside: Outside) -> pd.DataFrame:
    path, missing = outside.path, (*outside.missing, *map(str, MISSING_MARKS))
    if not path.is_file():
        raise DataError(f"{path}: no such file.", "Check `path` under `outside`.")
    cells, table = read_cells(read_text(path), path.name), {}
    for choices in (["region"], ["issued", "lead"], ["valid"], ["temperature", "anomaly"]):
        found = {name: column for name in choices if (column := cells.find(name)) is not None}
        if not found:
            raise DataError(
                f"{path}: no column `{'` or `'.join(choices)}` in the line above the data "
                f"({cells.header}).",
                "That line must name region, valid, issued or lead, and temperature or anomaly.",
            )
        name, column = next(iter(found.items()))
        table[name] = cells.body[column]
    for name in table.keys() & {"issued", "valid"}:
        days = parse_dates(table[name], outside.day_first, path.name).astype("datetime64[D]")
        table[name] = days.astype("datetime64[ns]")
    for name in table.keys() & {"lead", "temperature", "anomaly"}:
        marks = (None, ()) if name == "lead" else (outside.decimal, missing)
        table[name] = parse_numbers(table[name], *marks, path.name)
    return pd.DataFrame(table)
