"""The record of forecasts as they were issued, scored as the observations arrive.

``issued.csv`` and ``retracted.csv`` only grow: a forecast is never changed, whatever model is
served later. The other tables are made from them again each time.
"""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import pandas as pd
from filelock import FileLock

from swelter.errors import StudyError
from swelter.forecast.data.trend import THRESHOLDS
from swelter.forecast.fitting.blend import CELL, PROBABILITIES
from swelter.forecast.result_tables import SCHEMAS
from swelter.forecast.scoring.skill import skill_table
from swelter.forecast.steps import now
from swelter.forecast.study import BLEND
from swelter.tables import check_table, read_table, relaxed
from swelter.util.files import atomically, home

ISSUE = ["region", "variant", "model", "issued"]
WEEK = ["region", "variant", "valid"]
OBSERVED = ["observed", "observed_temperature", "crps"]
DECIMALS = 6
"""Few enough that a number is written again exactly as it was read."""


def record_folder(study: str) -> Path:
    """Return where the record of a study, by name, is kept."""
    return home() / "records" / study


def latest_blends(record: pd.DataFrame) -> pd.DataFrame:
    """Return each region's and variant's last blend in a record that was not retracted."""
    rows = record[(record["model"] == BLEND) & record["retracted"].isna()]
    return rows[rows["issued"] == rows.groupby(["region", "variant"])["issued"].transform("max")]


def summary(record: pd.DataFrame) -> pd.DataFrame:
    """Count each model's issues at each lead, and give the RMSE of those that are scored."""
    keys = ["region", "variant", "model", "lead"]
    counts = {
        "issued": True,
        "late": record["late"],
        "retracted": record["retracted"].notna(),
        "scored": record["scored"],
    }
    squares = ((record["forecast"] - record["observed"]) ** 2).where(record["scored"])
    rows = record[keys].assign(**counts, rmse=squares)
    by_issue = rows.groupby([*keys, record["issued"].rename("day"), record["recorded"]], sort=False)
    issues = by_issue.agg(dict.fromkeys(counts, "any") | {"rmse": "mean"})  # a grid has many rows
    table = issues.groupby(keys, sort=False).agg(dict.fromkeys(counts, "sum") | {"rmse": "mean"})
    return table.assign(rmse=table["rmse"] ** 0.5).reset_index()


def first_unobserved(folder: Path) -> pd.Timestamp | None:
    """Return the earliest week of the record that has no observation yet."""
    path = folder / "forecasts.csv"
    weeks = read_table(path).query("observed.isna()")["valid"] if path.exists() else ()
    return min(weeks, default=None)


def extend(
    folder: Path, forecasts: pd.DataFrame, observed: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Append the issues that are not yet in the record, and return all of it, scored.

    A retracted issue is recorded again only if the forecast has changed, as when its data have
    been mended.

    Parameters
    ----------
    forecasts
        As from `ForecastModel.predict`, with the ``version`` that made them.
    observed
        ``region, variant, valid``, on a grid ``lat, lon``, and ``observed_temperature`` in degC.
        Weeks that it lacks keep the observation that they had.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        numbers = dict.fromkeys(forecasts.select_dtypes(float), DECIMALS)
        new = forecasts.round(numbers).drop(columns=OBSERVED).assign(recorded=_time())
        new["data_until"] = new["data_until"].dt.strftime("%Y-%m-%d")
        if (path := folder / "issued.csv").exists():
            earlier, keys = read_table(path), [*ISSUE, "lead", "forecast"]
            standing = earlier[_with_retractions(folder, earlier)["retracted"].isna()]
            changed = new[~_among(new, earlier, keys)]
            new = new[_among(new, changed, ISSUE) & ~_among(new, standing, ISSUE)]
            new = pd.concat([earlier, new])
        _write(new, path)
        return _score(folder, observed, seed)


def retract(
    folder: Path, issued: date, reason: str, labels: Mapping[str, str], seed: int
) -> pd.DataFrame:
    """Withdraw the forecasts of one day of issue from the score, and return them.

    ``labels`` narrows them to a ``region``, ``variant`` or ``model``.
    """
    if not reason.strip():
        raise StudyError("a retraction needs a reason.", "Say what was wrong with the forecast.")
    if not (folder / "issued.csv").exists():
        raise StudyError(f"{folder} holds no forecasts.", "Check the study's name and the home.")
    with FileLock(folder / ".lock"):
        table = _with_retractions(folder, read_table(folder / "issued.csv"))
        standing = table[table["retracted"].isna()]
        wanted = dict(labels) | {"issued": pd.Timestamp(issued)}
        chosen = standing[(standing[list(wanted)] == pd.Series(wanted)).all(axis=1)]
        if chosen.empty:
            which = "".join(f", {name} {value}" for name, value in labels.items())
            days = sorted(set(standing["issued"].dt.strftime("%Y-%m-%d")))[-5:]
            raise StudyError(
                f"{folder} has no standing forecast issued on {issued}{which}.",
                f"Its latest are of {', '.join(days)}." if days else "All have been retracted.",
            )
        # A spreadsheet would run a reason that begins like a formula.
        reason = f"'{reason}" if reason.lstrip()[0] in "=+-@" else reason
        chosen = chosen.assign(retracted=_time(), reason=reason)
        trace = chosen[[*ISSUE, "recorded", "retracted", "reason"]].drop_duplicates()
        path = folder / "retracted.csv"
        _write(pd.concat([*([read_table(path)] if path.exists() else []), trace]), path)
        _score(folder, pd.DataFrame(), seed)
    return chosen


def _score(folder: Path, observed: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Write ``forecasts.csv``, ``latest.csv`` and ``skill.csv``, and return the first."""
    table, path = read_table(folder / "issued.csv"), folder / "forecasts.csv"
    keys = WEEK + [name for name in CELL if name in table]
    earlier = [read_table(path)] if path.exists() else []
    seen = pd.concat([observed, *earlier]).reindex(columns=[*keys, "observed_temperature"])
    seen = seen.dropna(subset="observed_temperature").drop_duplicates(keys)
    table = table.merge(seen.astype(table[keys].dtypes), "left", keys)
    table["observed"] = table["observed_temperature"] - table["normal"]
    # What was written down after its week had ended is no evidence of foresight.
    recorded = pd.to_datetime(table["recorded"]).dt.tz_localize(None)
    table["late"] = recorded >= table["valid"] + pd.Timedelta(days=7)
    table = _with_retractions(folder, table)
    table["scored"] = table["observed"].notna() & ~table["late"] & table["retracted"].isna()
    _write(table, path)
    _write(latest_blends(table), folder / "latest.csv")  # a grid's whole record is slow to read

    # The record keeps no whole distributions, and its oldest rows may lack probabilities.
    columns = table.columns.union([*PROBABILITIES, *THRESHOLDS, "crps"], sort=False)
    scored = table[table["scored"]].reindex(columns=columns)
    if scores := {name: skill_table(rows, seed) for name, rows in scored.groupby("variant")}:
        skill = pd.concat(scores, names=["variant"]).reset_index("variant").drop(columns="crps")
        _write(skill, folder / "skill.csv")
    else:
        (folder / "skill.csv").unlink(missing_ok=True)
    return table


def _with_retractions(folder: Path, table: pd.DataFrame) -> pd.DataFrame:
    if (path := folder / "retracted.csv").exists():
        return table.merge(read_table(path), "left", [*ISSUE, "recorded"])
    return table.assign(retracted=None, reason=None)


def _among(table: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> pd.Series:
    return table.set_index(keys).index.isin(other.set_index(keys).index)


def _time() -> str:
    return f"{now():%Y-%m-%dT%H:%M:%SZ}"


def _write(table: pd.DataFrame, path: Path) -> None:
    check_table(f"record/{path.stem}", table, relaxed(SCHEMAS))  # it keeps earlier releases' rows
    with atomically(path) as temporary:
        table.to_csv(temporary, index=False, lineterminator="\n")
