"""Reading forecast models that were saved in format 1 into today's classes.

Such a model was made by the paper's method. It holds no terciles and no test scores, so its
forecasts come without probabilities and without a verdict on their skill.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swelter.forecast.data.reduction import Reduction, state_variables
from swelter.forecast.data.trend import THRESHOLDS, Trend
from swelter.forecast.fitting.blend import LeadModel, WeightedFit
from swelter.forecast.fitting.refit import Fit
from swelter.forecast.study import ForecastStudy
from swelter.tables import read_table


def reduction(saved: Reduction) -> Reduction:
    """Return it with its EOFs as the state of the reducer ``eof``."""
    regions = {}
    for name, fitted in saved.regions.items():
        loadings = (fitted["pattern"][1:] * fitted["area"]).to_numpy().T.astype(np.float32)
        state = state_variables({"loadings": loadings} if loadings.size else {})
        regions[name] = fitted.assign(state).assign_attrs(spacing="daily")
    series = dict(saved.series) | {"reduce": "eof" if saved.series.components else None}
    return Reduction(saved.series.model_validate(series), regions)


def trend(saved: Trend) -> Trend:
    """Return it with unknown thresholds."""
    return Trend(saved.fitted.assign(dict.fromkeys(THRESHOLDS, np.nan * saved.fitted["spread"])))


def lead_models(
    folder: Path, facts: Mapping[str, Any], study: ForecastStudy, trend: Trend
) -> tuple[LeadModel, ...]:
    """Return each lead's fits, and its errors, which the residual's spread had scaled."""
    forecasters = {each.name: each for each in study.forecasters}
    fits = [
        WeightedFit(Fit.load(folder / "fits", forecasters[name], lead), weight)
        for name, lead, weight in facts["parts"]
    ]
    errors, spread = read_table(folder / "errors.csv"), trend.spread([facts["region"]])
    return tuple(
        LeadModel(
            lead,
            tuple(each for each in fits if each.fit.lead == lead),
            np.stack([0 * spread, spread]),
            pd.DataFrame(rows["error"].to_numpy(), rows["week"].to_numpy()),
        )
        for lead, rows in errors.groupby("lead")
    )


def skill(study: ForecastStudy) -> pd.DataFrame:
    """Return unknown scores."""
    return pd.DataFrame({"lead": study.leads, "skill": np.nan, "skilful": np.nan})
