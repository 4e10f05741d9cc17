"""Refusing a study that cannot fit in this machine's memory, before the work starts."""

import xarray as xr

from swelter.climate.annual_cycle import origin_of
from swelter.climate.axes import extent
from swelter.climate.weekly import WEEKS_A_YEAR
from swelter.errors import DataError, StudyError
from swelter.forecast.study import ForecastStudy
from swelter.util.memory import memory_limit

MAX_PREDICTORS = 10_000
"""Grouping them takes time and memory that grow with the square of their number."""
MAX_INPUTS = 1500
"""Selection adds no groups beyond so many inputs, unless there are more predictors than that."""
WORKING_COPIES = 3
"""The weekly means of a variable, those of one region, and its anomalies."""
BYTES_A_CELL_DAY = 120
"""For a grid that is forecast: its temperatures, residuals, running sums and forecasts."""


def check_study(study: ForecastStudy) -> None:
    """Refuse too many predictors or too large a forecaster, from the study alone."""
    predictors = sum(series.most_predictors for series in study.series())
    if predictors > MAX_PREDICTORS:
        raise StudyError(
            f"predictors: the study asks for {predictors:,}, and the limit is {MAX_PREDICTORS:,}.",
            "Ask for fewer `components`, regions or variables",
        )
    weeks = (study.years.test[-1] - study.years.train[0] + 1) * WEEKS_A_YEAR
    inputs = max(predictors * study.inputs.reduced_lags().width, MAX_INPUTS)
    for forecaster in study.forecasters:
        if excess := _excess(forecaster.peak_bytes(weeks, inputs)):
            raise StudyError(
                f"forecasters: '{forecaster.name}' on {weeks:,} weeks of {predictors:,} predictors "
                f"needs {excess}.",
                "Give it smaller settings, or ask for fewer predictors",
            )


def check_field(daily: xr.Dataset, resolution: float | None) -> None:
    """Refuse a gridded variable whose weekly means would not fit, from its shape alone."""
    rows, columns, weeks = daily.sizes["lat"], daily.sizes["lon"], daily.sizes["time"] // 7
    if resolution:
        area = extent(daily)
        rows = int((area.north - area.south) / resolution) + 1
        columns = int((area.east - area.west) / resolution) + 1
    if excess := _excess(WORKING_COPIES * 4 * weeks * rows * columns):
        raise DataError(
            f"{origin_of(daily)}: {weeks:,} weeks of {rows:,} x {columns:,} cells need {excess}.",
            "Name smaller `regions`, or set a coarser `resolution`",
        )


def check_grid(origin: str, cells: int, days: int) -> None:
    """Refuse a grid whose forecasts would not fit."""
    if excess := _excess(BYTES_A_CELL_DAY * cells * days):
        raise DataError(
            f"{origin}: forecasting {cells:,} cells from {days:,} days needs {excess}.",
            "Name smaller `regions`, or set a coarser `resolution`, under `response`",
        )


def _excess(needed: int) -> str | None:
    limit = memory_limit()
    if needed <= limit:
        return None
    return f"about {needed / 1e9:,.0f} GB of memory, and the limit here is {limit / 1e9:.1f} GB"
