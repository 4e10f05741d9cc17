"""The stages that blend and score a region's forecasters, judge their skill, and save them."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from swelter.extension.forecaster import State
from swelter.forecast.data.reduction import Reduction
from swelter.forecast.fitting.refit import Fit, save_arrays
from swelter.forecast.model import ForecastModel
from swelter.forecast.scoring.evaluation import evaluate
from swelter.forecast.scoring.maps import write_maps
from swelter.forecast.scoring.skill import with_verdicts
from swelter.forecast.study import BLEND, ForecastStudy
from swelter.results import Case
from swelter.saved import reseal, seal
from swelter.tables import join_tables, read_table, write_tables
from swelter_flows.engine.stages import Stored, stage
from swelter_flows.forecast.preparing import VariantData, notes_table

Verdict = tuple[str, int, bool]
"""A model, a lead, and whether it is skilful there."""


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
    sibling = None
    for blend, skill in evaluation.models:
        model = ForecastModel(study, case.variant, blend, data.trend, data.grid, reductions, skill)
        if blend.name == BLEND:
            cells = {"cell": data.cells(case.place)}
            errors = {name: each.issues["error"].sel(cells) for name, each in data.outside.items()}
            model = replace(model, outside_models=evaluation.outside_models, outside_errors=errors)
        model.save(out / "models" / blend.name, sibling)
        sibling = out / "models" / blend.name
    _save_members(fits, out / "members")

    join_tables([each.path for each in earlier], out / "tables")
    tables = {path.stem: read_table(path) for path in sorted((out / "tables").glob("*.csv"))}
    notes = [read_table(prepared.whole / "notes.csv"), notes_table(evaluation.notes, caution=True)]
    tables |= evaluation.tables | {"notes": pd.concat(notes)}
    write_tables(tables, out / "tables", region=case.place, variant=case.variant)
    if evaluation.maps:
        write_maps({case.variant: evaluation.maps}, out / "tables")
    seal(out / "tables", "forecast-results", region=case.place, variant=case.variant)


def verdicts(scored: Mapping[Case, Stored]) -> dict[Case, list[Verdict]]:
    """Judge the skill of all regions together, as so many tests must be."""
    skill = pd.concat([read_table(each / "tables" / "skill.csv") for each in scored.values()])
    judged: dict[Case, list[Verdict]] = {case: [] for case in scored}
    for row in with_verdicts(skill.reset_index()).to_dict("records"):
        verdict = str(row["model"]), row["lead"], row["skilful"]
        judged[Case(row["region"], row["variant"])].append(verdict)
    return judged


@stage("blend", "Judging the skill")
def judge(out: Path, scored: Stored, verdicts: Sequence[Verdict]) -> None:
    """Copy a region's ``tables`` and ``models``, with the study's verdicts written into each."""
    table = pd.DataFrame(verdicts, columns=["model", "lead", "skilful"])
    for name in ("tables", "models"):
        shutil.copytree(scored / name, out / name)
    for folder in (out / "tables", *(out / "models").iterdir()):
        if "lat" not in (skill := read_table(folder / "skill.csv")):  # cells have theirs already
            rows = table if "model" in skill else table[table["model"] == folder.name]
            keyed = rows[[name for name in rows if name in skill or name == "skilful"]]
            write_tables({"skill": skill.merge(keyed, "left")}, folder)
            reseal(folder)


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
