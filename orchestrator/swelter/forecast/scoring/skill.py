"""Scores of the test forecasts, and whether they beat climatology by more than chance."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import scipy  # whose `stats` is slow to import, and loads on first use

from swelter.climate.annual_cycle import Array
from swelter.forecast.data.trend import THRESHOLDS
from swelter.tables import INTERVAL_QUANTILES
from swelter.util.seeds import derive_seed

RESAMPLES = 2000
BLOCK_WEEKS = 8
"""Errors of neighbouring weeks go together, so they are resampled in blocks this long."""
FALSE_DISCOVERY_RATE = 0.05
SEASONS = ("djf", "mam", "jja", "son")
BINS = 10
SCORES = (
    *("rmse", "rmse_extreme", "interval_coverage", "crps", "rpss", "hot_brier_skill", "rmse_tails"),
    *("bias", "climatology_rmse", "skill", "skill_low", "skill_high", "p_value", "interval_width"),
    *("coverage_extreme", *(f"coverage_{name}" for name in SEASONS), "weeks", "extreme_weeks"),
)
SCORED = (
    *("forecast", "observed", "lower", "upper", "cold", "warm"),
    *("p_below", "p_above", "p_hot", "crps", *THRESHOLDS),
)
"""The columns of forecasts that the scores are made from."""
CELL_SCORES = ["rmse", "climatology_rmse", "skill", "crps", "rpss", "interval_coverage", "weeks"]


def skill_table(forecasts: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return one row of scores for each region, lead and model. A grid's are its cells' mean.

    ``skill`` is ``1 - rmse / climatology_rmse``, with a 90% paired block-bootstrap interval.
    Coverages are shares of 1.
    """
    return pd.DataFrame(
        labels | _overall(weeks, region_seed)
        for labels, weeks, region_seed in _each(forecasts, seed)
    )


def skill_by_cell(forecasts: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return the `CELL_SCORES` for each lead, model and cell of a grid, and whether it is skilful.

    The false discovery rate is held over the cells of each map.
    """
    tables = []
    for labels, table, region_seed in _each(forecasts, seed):
        (weeks, cells), block = _by_week_and_cell(table), _block(table)
        scores, observed = _with_skills(_cell_scores(weeks)), weeks["observed"]
        ours, reference = _resampled_rmse(
            weeks["forecast"] - observed, observed, region_seed, block
        )
        p_value = scipy.stats.false_discovery_control(_p_value(1 - ours / reference))
        skilful = (p_value <= FALSE_DISCOVERY_RATE) & (scores["weeks"] >= 3 * block)
        tables.append(
            cells.assign(**{n: scores[n] for n in CELL_SCORES}, skilful=skilful, **labels)
        )
    return pd.concat(tables, ignore_index=True)


def reliability_table(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return how often each event followed each tenth of its forecast probability.

    Returns
    -------
    pandas.DataFrame
        ``lead, model, event, bin``, the bin's lower edge; the mean ``probability`` in it; the
        observed ``frequency``; and the ``count`` of forecasts, each cell of a grid being one.
    """
    rows = []
    known = forecasts.dropna(subset=["observed", "p_hot"])
    for (lead, model), weeks in known.groupby(["lead", "model"], sort=False):
        for event, happened in _events(weeks).items():
            chance = weeks[f"p_{event}"].to_numpy()
            bins = (chance * BINS).astype(int)
            count, said, seen = (np.bincount(bins, each) for each in (None, chance, happened))
            rows += [
                (lead, model, event, n / BINS, said[n] / count[n], seen[n] / count[n], count[n])
                for n in np.flatnonzero(count)
            ]
    names = ["lead", "model", "event", "bin", "probability", "frequency", "count"]
    return pd.DataFrame(rows, columns=names)


def ranked_probability_score(below: Array, above: Array, colder: Array, warmer: Array) -> Array:
    """Return the squared errors of the cumulative tercile probabilities, summed.

    ``below`` and ``above`` are the outer terciles' probabilities; the others say which came.
    """
    return (below - colder) ** 2 + (above - warmer) ** 2


def with_verdicts(skill: pd.DataFrame) -> pd.DataFrame:
    """Add ``skilful``: whether the skill stands out among all that model's regions and leads."""
    p_values = skill.groupby(["variant", "model"])["p_value"]
    adjusted = p_values.transform(scipy.stats.false_discovery_control)
    return skill.assign(skilful=(adjusted <= FALSE_DISCOVERY_RATE) & (skill["skill_low"] > 0))


def with_own_verdicts(skill: pd.DataFrame, regions: int) -> pd.DataFrame:
    """Add ``skilful`` to one model's scores in one region, as if the other regions had no skill.

    So a saved model claims no skill that `with_verdicts` denies it, but for the rare skill that
    every resample shows and very many regions still outweigh.
    """
    p_value = skill["p_value"].to_numpy()
    clear = scipy.stats.false_discovery_control(p_value) * regions <= FALSE_DISCOVERY_RATE
    clear |= p_value <= 1 / (RESAMPLES + 1)
    return skill.assign(skilful=clear & (skill["skill_low"] > 0))


def tail_squared_error(forecast: Array, observed: Array, cold: Array, warm: Array) -> Array:
    """Return the squared error, weighted to the range beyond the thresholds (Taggart 2022).

    It counts false alarms as well as misses, so exaggeration cannot lower it, as it lowers the
    error over observed extremes.
    """
    forecast_excess = forecast - np.clip(forecast, cold, warm)
    observed_excess = observed - np.clip(observed, cold, warm)
    return observed_excess**2 - forecast_excess**2 - 2 * forecast_excess * (observed - forecast)


def resampled_skill(
    errors: Array, reference_errors: Array, seed: int, block: int = BLOCK_WEEKS
) -> Array:
    """Return the skill in circular block resamples of the weeks, the same for both forecasts.

    The errors are ``(week)`` or ``(week, cell)``.
    """
    ours, reference = _resampled_rmse(errors, reference_errors, seed, block)
    weeks = np.isfinite(errors).reshape(len(errors), -1).sum(axis=0)
    return 1 - (np.nan_to_num(ours) @ weeks) / (np.nan_to_num(reference) @ weeks)


def _resampled_rmse(errors: Array, reference: Array, seed: int, block: int) -> list[Array]:
    """Return the RMSE of each in every resample, ``(resample, cell)``."""
    weeks = len(errors)
    drawn = _times_drawn(weeks, seed, block)
    squares = [each.reshape(weeks, -1) ** 2 for each in (errors, reference)]
    count = drawn @ np.isfinite(squares[0])
    return [np.sqrt(drawn @ np.nan_to_num(s) / np.where(count, count, np.nan)) for s in squares]


@lru_cache(maxsize=8)
def _times_drawn(weeks: int, seed: int, block: int) -> Array:
    """Return how often each resample holds each week. A region's models share the resamples."""
    starts = np.random.default_rng(seed).integers(weeks, size=(RESAMPLES, -(-weeks // block)))
    rows = (starts[..., None] + np.arange(block)).reshape(RESAMPLES, -1)[:, :weeks] % weeks
    rows += weeks * np.arange(RESAMPLES)[:, None]
    return np.bincount(rows.ravel(), minlength=rows.size).reshape(rows.shape).astype(float)


def _each(forecasts: pd.DataFrame, seed: int) -> Iterator[tuple[dict[str, Any], pd.DataFrame, int]]:
    keys = ["region", "lead", "model"]
    for key, weeks in forecasts.groupby(keys, sort=False):
        yield dict(zip(keys, key, strict=True)), weeks, derive_seed(seed, "skill", str(key[0]))


def _by_week_and_cell(weeks: pd.DataFrame) -> tuple[dict[str, Array], pd.DataFrame]:
    """Return the `SCORED` columns and ``season`` as ``(week, cell)``, and where the cells are."""
    days, rows = np.unique(weeks["valid"].to_numpy(), return_inverse=True)
    cells, columns = pd.DataFrame(index=[0]), np.zeros(len(weeks), int)
    if "lat" in weeks and weeks["lat"].notna().all():
        by_cell = weeks.groupby(["lat", "lon"])
        cells, columns = by_cell.size().index.to_frame(index=False), by_cell.ngroup().to_numpy()
    values = np.full((len(SCORED), len(days), len(cells)), np.nan)
    values[:, rows, columns] = weeks[list(SCORED)].to_numpy(float).T
    season = (pd.DatetimeIndex(days) + pd.Timedelta(days=3)).month.to_numpy() % 12 // 3
    return dict(zip(SCORED, values, strict=True)) | {"season": season[:, None]}, cells


def _block(weeks: pd.DataFrame) -> int:
    """Return how many forecasts make a block, as there may be several a week."""
    days = np.unique(weeks["valid"].to_numpy("M8[D]")).astype(int)
    within = days.searchsorted(days + 7 * BLOCK_WEEKS) - np.arange(len(days))
    return max(int(np.median(within)), BLOCK_WEEKS)


def _p_value(skill: Array) -> Array:
    return (np.sum(~(skill > 0), axis=0) + 1) / (RESAMPLES + 1)


def _events(weeks: Any) -> dict[str, Array]:
    """Return whether each event came, from a table or from arrays by name."""
    observed, low, high, hot = (np.asarray(weeks[name]) for name in ("observed", *THRESHOLDS))
    below, above = observed < low, observed >= high
    return {"below": below, "normal": ~(below | above), "above": above, "hot": observed >= hot}


def _cell_scores(weeks: dict[str, Array]) -> dict[str, Array]:
    forecast, observed, lower, upper, cold, warm, p_below, p_above, p_hot, crps = (
        weeks[name] for name in SCORED[:10]
    )
    came, errors = _events(weeks), forecast - observed
    extreme = (observed < cold) | (observed > warm)
    inside = np.where(np.isnan(lower), np.nan, (lower <= observed) & (observed <= upper))
    even = 0 * p_below + 1 / 3  # climatology is scored on the weeks that have probabilities
    squares = {
        "rmse": errors**2,
        "rmse_extreme": np.where(extreme, errors**2, np.nan),
        "rmse_tails": tail_squared_error(forecast, observed, cold, warm),
        "climatology_rmse": observed**2,
    }
    others = {
        "interval_coverage": inside,
        "crps": crps,
        "rps": ranked_probability_score(p_below, p_above, came["below"], came["above"]),
        "climatology_rps": ranked_probability_score(even, even, came["below"], came["above"]),
        "brier": (p_hot - came["hot"]) ** 2,
        "climatology_brier": (0 * p_hot + 1 - THRESHOLDS["hot"] - came["hot"]) ** 2,
        "bias": errors,
        "interval_width": upper - lower,
        "coverage_extreme": np.where(extreme, inside, np.nan),
    }
    for number, name in enumerate(SEASONS):
        others[f"coverage_{name}"] = np.where(weeks["season"] == number, inside, np.nan)
    return {
        **{name: np.sqrt(_mean(each)) for name, each in squares.items()},
        **{name: _mean(each) for name, each in others.items()},
        "weeks": np.isfinite(errors).sum(axis=0),
        "extreme_weeks": extreme.sum(axis=0),
    }


def _with_skills(scores: dict[str, Array]) -> dict[str, Array]:
    ratios = {"skill": "rmse", "rpss": "rps", "hot_brier_skill": "brier"}
    return scores | {name: 1 - scores[s] / scores[f"climatology_{s}"] for name, s in ratios.items()}


def _overall(table: pd.DataFrame, seed: int) -> dict[str, Any]:
    weeks, block = _by_week_and_cell(table)[0], _block(table)
    cells, observed = _cell_scores(weeks), weeks["observed"]
    # A cell counts by its number of weeks, so that one with a few cannot swing the mean.
    row = _with_skills({name: _mean(each, cells["weeks"]) for name, each in cells.items()})
    skill = resampled_skill(weeks["forecast"] - observed, observed, seed, block)
    # With fewer blocks than this, resampling them says nothing.
    enough = len(observed) >= 3 * block
    low, high = np.quantile(skill, INTERVAL_QUANTILES) if enough else (np.nan, np.nan)
    return {name: float(row.get(name, np.nan)) for name in SCORES} | {
        "skill_low": low,
        "skill_high": high,
        "p_value": _p_value(skill) if enough else 1.0,
        "weeks": len(observed),
        "extreme_weeks": round(float(row["extreme_weeks"])),
    }


def _mean(values: Array, weights: Array | int = 1) -> Array:
    """Return the mean of the known values along the first axis; NaN where there are none."""
    total = (np.isfinite(values) * weights).sum(axis=0)
    return np.nansum(values * weights, axis=0) / np.where(total, total, np.nan)
