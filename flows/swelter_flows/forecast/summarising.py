"""The stage that blends and scores a region's forecasters, and saves them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from swelter.extension.forecaster import State
from swelter.forecast.data.reduction import Reduction
from swelter.forecast.fitting.refit import Fit, save_arrays
from swelter.forecast.model import ForecastModel
from swelter.forecast.scoring.evaluation import evaluate
from swelter.forecast.scoring.maps import write_maps
from swelter.forecast.study import ForecastStudy
from swelter.results import Case
from swelter.saved import seal
from swelter.tables import join_tables, read_table, write_tables
from swelter_flows.engine.stages import Stored, stage
from swelter_flows.forecast.preparing import VariantData


@stage("blend", "Blending and scoring")
def score(
    out: Path,
    case: Case,
    study: ForecastStudy,
    fitted: Sequence[Stored],
    prepared: VariantData,
    earlier: Sequence[Stored],
) -> None:
    """Blend, forecast the test years, and write ``tables``, ``models`` and ``members``."""
    folders = {path.stem: each.path for each in fitted for path in each.path.glob("*.json")}
    fits = [
        Fit.load(folders[f"{forecaster.name}.{lead}"], forecaster, lead)
        for forecaster in study.forecasters
        for lead in study.leads
    ]
    data = prepared.load()
    evaluation = evaluate(data, case.place, fits, study)

    reduced = [prepared.response, *prepared.predictors]
    reductions = [Reduction.load(each / "reduction.nc") for each in reduced]
    for blend, skill in evaluation.models:
        model = ForecastModel(study, case.variant, blend, data.trend, data.grid, reductions, skill)
        model.save(out / "models" / blend.name)
    _save_members(fits, out / "members")

    join_tables([each.path for each in earlier], out / "tables")
    tables = {path.stem: read_table(path) for path in sorted((out / "tables").glob("*.csv"))}
    notes = [*read_table(prepared.whole / "notes.csv")["note"], *evaluation.notes]
    tables |= evaluation.tables | {"notes": pd.DataFrame({"note": notes}, dtype=str)}
    write_tables(tables, out / "tables", region=case.place, variant=case.variant)
    if evaluation.maps:
        write_maps({case.variant: evaluation.maps}, out / "tables")
    seal(out / "tables", "forecast-results", region=case.place, variant=case.variant)


def _save_members(fits: Sequence[Fit], folder: Path) -> None:
    """Write each member of each ensemble as one file, with its arrays for every lead."""
    members: dict[Path, State] = {}
    for fit in fits:
        split = (member for state in fit.states for member in fit.forecaster.split(state))
        for number, state in enumerate(split):
            path = folder / fit.forecaster.name / f"{number}.safetensors"
            members.setdefault(path, {}).update({f"{fit.lead}.{k}": v for k, v in state.items()})
    for path, arrays in members.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        save_arrays(arrays, path)
