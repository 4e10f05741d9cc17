"""Blending one place's forecasters, and scoring them on the test years, which happens once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from swelter.forecast.data.series import ForecastData
from swelter.forecast.fitting.blend import PROBABILITIES, Blend
from swelter.forecast.fitting.outside import ISSUED, OutsideFit, column_of
from swelter.forecast.fitting.refit import Fit
from swelter.forecast.fitting.training_data import FitSettings, TrainingData
from swelter.forecast.fitting.tuning import format_settings
from swelter.forecast.fitting.weighting import MIN_SHARED_WEEKS, build_models, outside_model
from swelter.forecast.grid import mean_over_cells
from swelter.forecast.scoring.skill import (
    reliability_table,
    skill_by_cell,
    skill_table,
    with_own_verdicts,
)
from swelter.forecast.study import BLEND, ForecastStudy

MAPPED = ["forecast", "lower", "upper", "observed", "normal", *PROBABILITIES]
MAPPED += ["below", "above", "hot"]


@dataclass(frozen=True)
class Evaluation:
    """One place's models, and what the test years say of them."""

    models: list[tuple[Blend, pd.DataFrame]]
    """The blend, then each forecaster, knowing its test errors; each with its ``skill`` and
    whether it is ``skilful``, by lead and cell."""
    tables: dict[str, pd.DataFrame]
    """``forecasts, skill, reliability, models`` and any ``outside``."""
    maps: xr.Dataset | None
    """For a grid: every model's scores, and the blend's forecasts."""
    notes: list[str]


def evaluate(
    data: ForecastData, place: str, fits: Sequence[Fit], study: ForecastStudy
) -> Evaluation:
    """Blend the fits, and score every model and outside forecast on the test years' weeks."""
    training, seed = TrainingData(data, place, FitSettings.of(study)), study.seed
    theirs = {
        name: [OutsideFit.fit(training, name, lead, correct=table.correct) for lead in study.leads]
        for name, table in study.outside.items()
    }
    offered = [
        fit for name, corrected in theirs.items() if study.outside[name].blend for fit in corrected
    ]
    mixed = build_models(training, fits, study, offered)

    models, parts, by_cell, maps = [], [], [], None
    for blend in mixed:  # one at a time, as a grid's forecasts are many
        made, blend = blend.forecast(data)
        made = _tested(made, study)
        parts.append(_summaries(made, seed))
        verdicts = with_own_verdicts(parts[-1]["skill"], len(data.places))
        if data.grid:
            by_cell.append(verdicts := skill_by_cell(made, seed).drop(columns="region"))
            if blend.name == BLEND:
                kept = made[["issued", "lead", *data.where(), *MAPPED]]
                maps = data.grid.on_map(kept, ["issued", "lead"])
        models.append((blend, verdicts[["lead", *data.where(), "skill", "skilful"]]))
    if data.grid and maps:
        scores = data.grid.on_map(pd.concat(by_cell), ["model", "lead"])
        maps = maps.merge(scores, join="outer", compat="no_conflicts")

    shared = {}
    notes: list[str] = []
    for name, corrected in theirs.items():
        # Alone, it is corrected and scored on its own days of issue, where it is at its best.
        issues = data.outside[column_of(name, place, ISSUED)].dropna().index.to_numpy()
        alone = outside_model(TrainingData(data, place, FitSettings.of(study), issues), name, study)
        made = _tested(alone.forecast(data, issues)[0], study)
        notes += _outside_notes(corrected, study, place, tested=len(made))
        if len(made):
            parts.append(_summaries(made, seed))
            ours = pd.concat(each.forecast(data, issues)[0] for each in mixed)
            both = pd.concat([made, ours.merge(made[["lead", "issued"]])])
            shared[name] = skill_table(both, seed)
    tables = {name: pd.concat(each[name] for each in parts) for name in parts[0]}
    tables["models"] = pd.DataFrame(_model_rows([*fits, *offered], mixed[0]))
    if shared:
        tables["outside"] = pd.concat(shared, names=["outside"]).reset_index("outside")
    return Evaluation(models, tables, maps, notes)


def _tested(made: pd.DataFrame, study: ForecastStudy) -> pd.DataFrame:
    return made[made["valid"].dt.year.isin(study.years.test) & made["observed"].notna()]


def _summaries(made: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    return {
        "forecasts": mean_over_cells(made),
        "skill": skill_table(made, seed),
        "reliability": reliability_table(made),
    }


def _outside_notes(
    fits: Sequence[OutsideFit], study: ForecastStudy, place: str, tested: int
) -> Iterator[str]:
    name, past = fits[0].name, max(np.isfinite(fit.hindcast).sum() for fit in fits)
    if not tested:
        yield f"{name} has no forecast of {place} for a test week, so it is not scored there."
    if study.outside[name].correct and not any(fit.bias.size for fit in fits):
        yield f"{name} has too few forecasts before the test years for its bias to be removed."
    if study.outside[name].blend and past < MIN_SHARED_WEEKS:
        yield f"{name} has too few forecasts before the test years to be weighed in the blend."


def _model_rows(fits: Sequence[Fit | OutsideFit], blend: Blend) -> Iterator[dict[str, object]]:
    """Yield each fit's row. The weights are those of the weeks with any outside forecasts."""
    first = {model.lead: model for model in reversed(blend.lead_models)}
    for fit in fits:
        weights = {each.fit.name: each.weight for each in first[fit.lead].fits}
        space = fit.forecaster.search_space() if isinstance(fit, Fit) else {}
        yield {
            "lead": fit.lead,
            "model": fit.name,
            "blend_weight": weights.get(fit.name, 0.0),
            "predictors": len(fit.predictors),
            "settings": format_settings({name: values[0] for name, values in space.items()}),
        }
