"""The record of forecasts as they were issued, scored as the observations arrive.

``issued.csv`` only grows: a forecast in it is never changed, whatever model is served later.
``forecasts.csv`` and ``skill.csv`` are made from it again each time.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from filelock import FileLock

from swelter.forecasting.skill import skill_table
from swelter.tables import read_table
from swelter.util.files import atomically

FORECAST = ["region", "variant", "model", "issued", "lead"]
WEEK = ["region", "variant", "valid"]
OBSERVED = ["observed", "observed_temperature"]


def first_unobserved(folder: Path) -> pd.Timestamp | None:
    """Return the earliest week of the record that has no observation yet."""
    path = folder / "forecasts.csv"
    weeks = read_table(path).query("observed.isna()")["valid"] if path.exists() else ()
    return min(weeks, default=None)


def extend(
    folder: Path, forecasts: pd.DataFrame, observed: Mapping[tuple[str, str], pd.Series], seed: int
) -> pd.DataFrame:
    """Append the forecasts that are not yet in the record, and return all of it, scored.

    Parameters
    ----------
    forecasts
        As from `ForecastModel.predict`, with the ``version`` that made them.
    observed
        For each region and variant, weekly mean temperatures in degC by the week's first day.
        Weeks that they do not reach keep the observation that they had.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        recorded = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        new = forecasts.drop(columns=OBSERVED).assign(recorded=recorded)
        issued = _append(folder / "issued.csv", new)

        seen = pd.concat(observed, names=WEEK).rename("observed_temperature").dropna().reset_index()
        if (path := folder / "forecasts.csv").exists():
            seen = pd.concat([seen, read_table(path)[seen.columns].dropna()])
        table = issued.merge(seen.drop_duplicates(WEEK), "left", WEEK)
        table["observed"] = table["observed_temperature"] - table["normal"]
        _write(table, path)
        known = table.dropna(subset="observed")
        if len(known):
            scores = {
                variant: skill_table(rows, seed) for variant, rows in known.groupby("variant")
            }
            _write(
                pd.concat(scores, names=["variant"]).reset_index("variant"), folder / "skill.csv"
            )
    return table


def _append(path: Path, forecasts: pd.DataFrame) -> pd.DataFrame:
    earlier = [read_table(path)] if path.exists() else []
    table = pd.concat([*earlier, forecasts]).drop_duplicates(FORECAST)
    _write(table, path)
    return table


def _write(table: pd.DataFrame, path: Path) -> None:
    with atomically(path) as temporary:
        table.to_csv(temporary, index=False, lineterminator="\n")
