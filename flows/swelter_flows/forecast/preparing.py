"""The stages that turn daily sources into the weekly record."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from swelter.forecasting.outside import read_outside
from swelter.forecasting.reduction import Reduction, weekly_values
from swelter.forecasting.study import ForecastStudy, Series
from swelter.forecasting.trend import Trend
from swelter.forecasting.weekly_data import WeeklyData, load_weekly, save_weekly
from swelter.tables import read_table, write_tables
from swelter_flows.engine.stages import Reading, Stored, stage

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VariantData:
    """One variant's weekly data, which its regions share."""

    response: Stored
    predictors: list[Stored]
    """Each variable's reduction to weekly series."""
    weekly: Stored
    past: Stored
    """The weekly data without the test years."""
    outside: Stored


@stage("prepare", "Reading")
def reduce(
    out: Path, reading: Reading, series: Series, training: tuple[int, ...], *, response: bool
) -> None:
    """Reduce one variable to weekly series: the regions' temperature, or predictors."""
    weekly = weekly_values(reading.read(), series)
    reduction = Reduction.fit(weekly, series, training)
    reduction.save(out / "reduction.nc")
    save_weekly((reduction.means if response else reduction.predictors)(weekly), out / "weekly.nc")
    write_tables({"notes": pd.DataFrame({"note": reduction.remarks()}, dtype=str)}, out)


@stage("prepare", "Removing the trend")
def join(out: Path, reduced: Sequence[Stored], study: ForecastStudy) -> None:
    """Fit the trend, and put the residuals and the predictors side by side."""
    temperature, *series = (load_weekly(each / "weekly.nc") for each in reduced)
    trend = Trend.fit(temperature, study.years.train, study.response.harmonics)
    record = WeeklyData.of(trend, temperature, series)
    notes = [note for each in reduced for note in read_table(each / "notes.csv")["note"]]
    notes += record.check(study.years)
    for note in notes:
        log.warning("%s", note)
    record.save(out)
    write_tables({"notes": pd.DataFrame({"note": notes}, dtype=str)}, out)


@stage("prepare", "Splitting the years")
def withhold(out: Path, record: Stored, first_test_year: int) -> None:
    """Cut the test years off. The stages that learn are given this, and never the whole record."""
    WeeklyData.load(record.path).before(first_test_year).save(out)


@stage("prepare", "Splitting the years")
def outside(out: Path, record: Stored, study: ForecastStudy) -> None:
    """Read the tables of outside forecasts."""
    whole = WeeklyData.load(record.path)
    write_tables({name: read_outside(name, study, whole) for name in study.outside}, out)
