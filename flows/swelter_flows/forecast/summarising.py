"""The stages that blend and score a region's forecasters, save them, and draw the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from swelter.extension.forecaster import State
from swelter.forecasting.blend import mixtures
from swelter.forecasting.model import ForecastModel
from swelter.forecasting.outside import as_forecasts, on_shared_weeks
from swelter.forecasting.patterns import leading_patterns
from swelter.forecasting.reduction import Reduction
from swelter.forecasting.refit import Fit, save_arrays
from swelter.forecasting.results import Results, models_table
from swelter.forecasting.skill import skill_table, with_verdicts
from swelter.forecasting.study import ForecastStudy
from swelter.forecasting.weekly_data import WeeklyData
from swelter.saved import seal
from swelter.tables import join_tables, read_table, write_tables
from swelter_flows.compute.workers import compute_each
from swelter_flows.engine.stages import Case, Stored, stage
from swelter_flows.forecast.learning import Setting


@stage
def score(
    out: Path,
    case: Case,
    study: ForecastStudy,
    setting: Setting,
    fitted: Sequence[Stored],
    record: Stored,
    reduced: Sequence[Stored],
    outside: Stored,
    earlier: Sequence[Stored],
) -> None:
    """Blend, forecast the test years, and write ``tables``, ``models`` and ``members``."""
    fits = [
        Fit.load(stored.path, forecaster, lead)
        for forecaster, stored in zip(study.forecasters, fitted, strict=True)
        for lead in study.leads
    ]
    whole, mixed = (
        WeeklyData.load(record.path),
        mixtures(setting.problem(), fits, study.intervals.level),
    )
    reductions = [Reduction.load(each / "reduction.nc") for each in reduced]
    tested = []
    for mixture in mixed:
        made = mixture.forecast(whole)
        tested.append(made[made["valid"].dt.year.isin(study.years.test) & made["observed"].notna()])
        model = ForecastModel(
            study, case.variant, mixture.remembering(made, whole), whole.trend, reductions
        )
        model.save(out / "models" / mixture.name)
    _save_members(fits, out / "members")

    ours = pd.concat(tested)
    theirs = {n: as_forecasts(n, read_table(outside / f"{n}.csv"), ours) for n in study.outside}
    theirs = {name: table for name, table in theirs.items() if len(table)}
    forecasts = pd.concat([ours, *theirs.values()])
    join_tables([each.path for each in earlier], out / "tables")
    tables = {path.stem: read_table(path) for path in sorted((out / "tables").glob("*.csv"))} | {
        "forecasts": forecasts,
        "skill": skill_table(forecasts, study.seed),
        "models": models_table(fits, mixed[0]),
        "notes": read_table(record / "notes.csv"),
    }
    if theirs:
        shared = {name: on_shared_weeks(table, ours, study.seed) for name, table in theirs.items()}
        tables["outside"] = pd.concat(shared, names=["outside"]).reset_index("outside")
    write_tables(tables, out / "tables", region=case.place, variant=case.variant)
    seal(out / "tables", "forecast-results", region=case.place, variant=case.variant)


@stage
def report(
    out: Path,
    cases: Sequence[Stored],
    reduced: Mapping[str, Sequence[Stored]],
    texts: Mapping[str, str],
) -> None:
    """Join the cases' tables, judge the skill over them all, and draw the report."""
    from swelter.report.forecast import write_report

    join_tables([each / "tables" for each in cases], out)
    results = Results(out)
    write_tables({"skill": with_verdicts(results.table("skill"))}, out)
    maps = {
        f"{variant}/{number}": pattern
        for variant, stored in reduced.items()
        for number, pattern in enumerate(
            leading_patterns(
                (Reduction.load(each / "reduction.nc") for each in stored),
                results.table("importance", variant),
            )
        )
    }
    xr.DataTree.from_dict(maps).to_netcdf(out / "eofs.nc")
    for name, text in texts.items():
        (out / name).write_text(text, encoding="utf-8")
    write_report(out, compute_each)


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
