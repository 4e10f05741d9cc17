"""The stage that blends and scores a region's forecasters, and saves them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from swelter.extension.forecaster import State
from swelter.forecasting.blend import mixtures
from swelter.forecasting.evaluation import evaluate, models_table
from swelter.forecasting.model import ForecastModel
from swelter.forecasting.reduction import Reduction
from swelter.forecasting.refit import Fit, save_arrays
from swelter.forecasting.study import ForecastStudy
from swelter.forecasting.weekly_data import WeeklyData
from swelter.results import Case
from swelter.saved import seal
from swelter.tables import join_tables, read_table, write_tables
from swelter_flows.engine.stages import Stored, stage
from swelter_flows.forecast.learning import RegionData
from swelter_flows.forecast.preparing import VariantData


@stage("blend", "Blending and scoring")
def score(
    out: Path,
    case: Case,
    study: ForecastStudy,
    region: RegionData,
    fitted: Sequence[Stored],
    data: VariantData,
    earlier: Sequence[Stored],
) -> None:
    """Blend, forecast the test years, and write ``tables``, ``models`` and ``members``."""
    fits = [
        Fit.load(stored.path, forecaster, lead)
        for forecaster, stored in zip(study.forecasters, fitted, strict=True)
        for lead in study.leads
    ]
    weekly = WeeklyData.load(data.weekly.path)
    mixed = mixtures(region.problem(), fits, study.intervals.level)
    made = [mixture.forecast(weekly) for mixture in mixed]

    reduced = [data.response, *data.predictors]
    reductions = [Reduction.load(each / "reduction.nc") for each in reduced]
    for mixture, forecasts in zip(mixed, made, strict=True):
        with_errors = mixture.remembering(forecasts, weekly)
        model = ForecastModel(study, case.variant, with_errors, weekly.trend, reductions)
        model.save(out / "models" / mixture.name)
    _save_members(fits, out / "members")

    join_tables([each.path for each in earlier], out / "tables")
    outside = {name: read_table(data.outside / f"{name}.csv") for name in study.outside}
    tables = {path.stem: read_table(path) for path in sorted((out / "tables").glob("*.csv"))}
    tables |= evaluate(pd.concat(made), outside, study.years.test, study.seed)
    tables["models"] = models_table(fits, mixed[0])
    tables["notes"] = read_table(data.weekly / "notes.csv")
    write_tables(tables, out / "tables", region=case.place, variant=case.variant)
    seal(out / "tables", "forecast-results", region=case.place, variant=case.variant)


def _save_members(fits: Sequence[Fit], folder: Path) -> None:
    """Write each member of each ensemble as one file, with its arrays for every lead."""
    members: dict[Path, State] = {}
    for fit in fits:
        for number, state in enumerate(fit.forecaster.split(fit.state)):
            path = folder / fit.forecaster.name / f"{number}.safetensors"
            members.setdefault(path, {}).update({f"{fit.lead}.{k}": v for k, v in state.items()})
    for path, arrays in members.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        save_arrays(arrays, path)
