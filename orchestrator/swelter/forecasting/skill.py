"""Scores of the test forecasts, and whether they beat climatology by more than chance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from swelter.climate.annual_cycle import Array
from swelter.util.seeds import derive_seed

RESAMPLES = 2000
BLOCK_WEEKS = 8
"""Errors of neighbouring weeks go together, so they are resampled in blocks this long."""
FALSE_DISCOVERY_RATE = 0.05
SEASONS = ("djf", "mam", "jja", "son")


def skill_table(forecasts: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return one row of scores for each region, lead and model.

    ``skill`` is ``1 - rmse / climatology_rmse``, with a 90% paired block-bootstrap interval.
    Coverages are shares of 1.
    """
    keys = ["region", "lead", "model"]
    rows = [
        dict(zip(keys, key, strict=True)) | _scores(weeks, derive_seed(seed, "skill", str(key[0])))
        for key, weeks in forecasts.groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows)


def with_verdicts(skill: pd.DataFrame) -> pd.DataFrame:
    """Add ``skilful``: whether the skill stands out among all that model's regions and leads."""
    adjusted = skill.groupby(["variant", "model"])["p_value"].transform(false_discovery_control)
    return skill.assign(skilful=(adjusted <= FALSE_DISCOVERY_RATE) & (skill["skill_low"] > 0))


def tail_squared_error(forecast: Array, observed: Array, cold: Array, warm: Array) -> Array:
    """Return the squared error, weighted to the range beyond the thresholds (Taggart 2022).

    It counts false alarms as well as misses, so exaggeration cannot lower it, as it lowers the
    error over observed extremes.
    """
    forecast_excess = forecast - np.clip(forecast, cold, warm)
    observed_excess = observed - np.clip(observed, cold, warm)
    return observed_excess**2 - forecast_excess**2 - 2 * forecast_excess * (observed - forecast)


def resampled_skill(errors: Array, reference_errors: Array, seed: int) -> Array:
    """Return the skill in circular block resamples of the weeks, the same for both forecasts."""
    weeks = len(errors)
    starts = np.random.default_rng(seed).integers(weeks, size=(RESAMPLES, -(-weeks // BLOCK_WEEKS)))
    rows = (starts[..., None] + np.arange(BLOCK_WEEKS)).reshape(RESAMPLES, -1)[:, :weeks] % weeks
    return 1 - np.sqrt((errors**2)[rows].sum(axis=1) / (reference_errors**2)[rows].sum(axis=1))


def _scores(weeks: pd.DataFrame, seed: int) -> dict[str, Any]:
    weeks = weeks.sort_values("valid")
    forecast, observed, lower, upper, cold, warm = (
        weeks[name].to_numpy()
        for name in ("forecast", "observed", "lower", "upper", "cold", "warm")
    )
    errors, extreme = forecast - observed, (observed < cold) | (observed > warm)
    inside = np.where(np.isnan(lower), np.nan, (lower <= observed) & (observed <= upper))
    season = (weeks["valid"] + pd.Timedelta(days=3)).dt.month.to_numpy() % 12 // 3
    skill = resampled_skill(errors, observed, seed)
    # With fewer blocks than this, resampling them says nothing.
    enough = len(weeks) >= 3 * BLOCK_WEEKS
    low, high = np.quantile(skill, [0.05, 0.95]) if enough else (np.nan, np.nan)
    return {
        "rmse": _root_mean(errors**2),
        "rmse_extreme": _root_mean(errors[extreme] ** 2),
        "interval_coverage": _mean(inside),
        "rmse_tails": _root_mean(tail_squared_error(forecast, observed, cold, warm)),
        "bias": _mean(errors),
        "climatology_rmse": _root_mean(observed**2),
        "skill": 1 - _root_mean(errors**2) / _root_mean(observed**2),
        "skill_low": low,
        "skill_high": high,
        "p_value": (np.count_nonzero(skill <= 0) + 1) / (RESAMPLES + 1) if enough else 1.0,
        "interval_width": _mean(upper - lower),
        "coverage_extreme": _mean(inside[extreme]),
        **{f"coverage_{name}": _mean(inside[season == n]) for n, name in enumerate(SEASONS)},
        "weeks": len(weeks),
        "extreme_weeks": int(extreme.sum()),
    }


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else np.nan


def _root_mean(squares: Array) -> float:
    return float(np.sqrt(_mean(squares)))
