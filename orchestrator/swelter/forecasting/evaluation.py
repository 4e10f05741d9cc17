"""Scoring a region's forecasts on the test years, which happens once."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from swelter.forecasting.mixture import Mixture
from swelter.forecasting.outside import as_forecasts, on_shared_weeks
from swelter.forecasting.refit import Fit
from swelter.forecasting.skill import skill_table
from swelter.forecasting.tuning import format_settings


def evaluate(
    made: pd.DataFrame, outside: Mapping[str, pd.DataFrame], years: Collection[int], seed: int
) -> dict[str, pd.DataFrame]:
    """Return one region's tables ``forecasts``, ``skill`` and any ``outside``.

    Parameters
    ----------
    made
        Every model's rows from `Mixture.forecast`, in K.
    outside
        Other people's forecasts by name, as `read_outside` gives them.
    years
        The test years. Only their observed weeks are kept.
    seed
        Of the block bootstrap.
    """
    ours = made[made["valid"].dt.year.isin(years) & made["observed"].notna()]
    theirs = {name: as_forecasts(name, table, ours) for name, table in outside.items()}
    theirs = {name: table for name, table in theirs.items() if len(table)}
    forecasts = pd.concat([ours, *theirs.values()])
    tables = {"forecasts": forecasts, "skill": skill_table(forecasts, seed)}
    if theirs:
        shared = {name: on_shared_weeks(table, ours, seed) for name, table in theirs.items()}
        tables["outside"] = pd.concat(shared, names=["outside"]).reset_index("outside")
    return tables


def models_table(fits: Sequence[Fit], blend: Mixture) -> pd.DataFrame:
    """Return ``lead, model, blend_weight, predictors, settings`` of each final fit."""
    weights = {(part.fit.lead, part.fit.forecaster.name): part.weight for part in blend.parts}
    return pd.DataFrame(
        {
            "lead": fit.lead,
            "model": fit.forecaster.name,
            "blend_weight": weights.get((fit.lead, fit.forecaster.name), 0.0),
            "predictors": len(fit.predictors),
            "settings": format_settings(
                {k: v[0] for k, v in fit.forecaster.search_space().items()}
            ),
        }
        for fit in fits
    )
