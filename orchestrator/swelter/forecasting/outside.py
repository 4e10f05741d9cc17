"""Someone else's forecasts, scored on the same weeks as ours."""

import logging
import unicodedata

import numpy as np
import pandas as pd

from swelter.climate.weekly import first_day, in_years, week_of
from swelter.data.tables.dates import parse_dates
from swelter.data.tables.numbers import parse_numbers
from swelter.data.tables.text import key, read_cells, read_text
from swelter.data.units import MISSING_MARKS
from swelter.errors import DataError
from swelter.forecasting.skill import skill_table
from swelter.forecasting.study import ForecastStudy, Outside
from swelter.forecasting.weekly_data import WeeklyData

COLUMNS = ("region", "lead", "valid", "temperature")
WEEK = ["region", "lead", "valid"]
MAX_RESIDUAL = 40
"""Kelvin. A forecast further than this from the normal is in other units."""
MIN_ANOMALY_OFFSET = 5
"""Kelvin. Where the normal is nearer to freezing, anomalies cannot be told from temperatures."""

log = logging.getLogger(__name__)


def read_outside(name: str, study: ForecastStudy, record: WeeklyData) -> pd.DataFrame:
    """Return ``region, lead, valid, forecast`` in the test years, as residuals from our trend."""
    path, units = study.outside[name].path, study.outside[name].units
    table = _read(study.outside[name]).dropna()
    spellings = {_plain(region): region for region in record.residuals}
    exact = table["region"].isin(record.residuals.columns)
    respelt = table["region"].map(lambda region: spellings.get(_plain(region), region))
    table["region"] = table["region"].where(exact, respelt)
    weeks = week_of(pd.DatetimeIndex(table["valid"]))

    def refuse(wrong: pd.Series | np.ndarray, cause: str) -> None:
        if wrong.any():
            raise DataError(f"{path}, line {table.index[wrong][0]}: {cause}.")

    refuse(table["region"] == "", "`region` is empty. Name it in every row")
    refuse(
        table["valid"] != first_day(weeks),
        "`valid` is not the first day of a week. Weeks run from 1 January (1, 8, 15 January and "
        "so on); average the forecasts over those",
    )
    refuse(table.duplicated(WEEK), "this forecast is given twice. Give an ensemble's mean")
    refuse(
        ~table["lead"].between(1, 52) | (table["lead"] % 1 > 0), "`lead` must count weeks from 1"
    )
    strangers = sorted(set(table["region"]) - set(record.residuals))[:20]
    ours = table["region"].isin(record.residuals.columns) & table["lead"].isin(study.leads)
    table = table[ours & in_years(weeks, study.years.test)].astype({"lead": int})
    if table.empty:
        raise DataError(
            f"{path}: no row is for the test years, the leads {list(study.leads)} and the regions "
            f"{', '.join(record.residuals)}.",
            "Check `region`, `lead` and `valid`.",
        )
    if strangers:
        log.warning("%s: left out, as the study has no such region: %s", path, ", ".join(strangers))
    normal = table.groupby("region")["valid"].transform(
        lambda days: pd.Series(
            record.trend.normal(days.name, week_of(pd.DatetimeIndex(days))), days.index
        )
    )
    celsius = table["temperature"] - (273.15 if units == "K" else 0)
    forecast = celsius - normal
    refuse(forecast.abs() > MAX_RESIDUAL, f"that is no weekly mean in {units}. Check `units`")
    if forecast.abs().mean() > max(2 * celsius.abs().mean(), MIN_ANOMALY_OFFSET):
        raise DataError(
            f"{path}: the temperatures lie around zero, {forecast.abs().mean():.0f} K from the "
            "normal, so they look like anomalies.",
            "Add their climatology to them.",
        )
    return table[WEEK].assign(forecast=forecast)


def as_forecasts(name: str, outside: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Return outside forecasts in the form of ours, on the weeks that both have."""
    own = ["forecast", "lower", "upper"]
    weeks = ours.drop_duplicates(WEEK).drop(columns=[*own, *(f"{c}_temperature" for c in own)])
    table = weeks.merge(outside, on=WEEK).assign(model=name)
    table["forecast_temperature"] = table["forecast"] + table["normal"]
    return table.reindex(columns=ours.columns)


def on_shared_weeks(theirs: pd.DataFrame, ours: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return every model's scores on just the weeks of one outside table."""
    return skill_table(pd.concat([theirs, ours.merge(theirs[WEEK])]), seed)


def _plain(name: str) -> str:
    return key(unicodedata.normalize("NFKC", name))


def _read(outside: Outside) -> pd.DataFrame:
    path, missing = outside.path, (*outside.missing, *map(str, MISSING_MARKS))
    if not path.is_file():
        raise DataError(f"{path}: no such file.", "Check `path` under `outside`.")
    cells = read_cells(read_text(path), path.name)
    found = {name: cells.find(name) for name in COLUMNS}
    if lacking := [name for name, column in found.items() if column is None]:
        raise DataError(
            f"{path}: no column `{lacking[0]}` in the line above the data ({cells.header}). That "
            f"line must name {', '.join(COLUMNS)}."
        )
    region, lead, valid, temperature = (cells.body[column] for column in found.values())
    return pd.DataFrame(
        {
            "region": region,
            "lead": parse_numbers(lead, None, (), path.name),
            "valid": parse_dates(valid, outside.day_first, path.name).astype("datetime64[ns]"),
            "temperature": parse_numbers(temperature, outside.decimal, missing, path.name),
        }
    )
