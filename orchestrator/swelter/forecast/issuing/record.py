"""The record of forecasts as they were issued, scored as the observations arrive.

``issued.csv`` and ``retracted.csv`` only grow: a forecast is never changed, whatever model is
served later. The other tables are made from them again each time.
"""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from pathlib import Path

import pandas as pd
from filelock import FileLock

from swelter.errors import StudyError
from swelter.forecast.data.trend import THRESHOLDS
from swelter.forecast.fitting.blend import CELL, PROBABILITIES
from swelter.forecast.result_tables import SCHEMAS
from swelter.forecast.scoring.skill import common_weeks, event_names, fortnight_skill, skill_table
from swelter.forecast.steps import now
from swelter.forecast.study import BLEND, FORTNIGHT, RAW
from swelter.tables import check_table, read_table, relaxed
from swelter.util.files import atomically, home

ISSUE = ["region", "variant", "model", "issued"]
WEEK = ["region", "variant", "valid"]
OBSERVED = "^(fortnight_)?(observed|crps)|^came_"
"""The columns that are known only afterwards."""
DECIMALS = 6
"""Few enough that a number is written again exactly as it was read."""

Places = Collection[tuple[str, str]] | None
"""Regions, each with a variant. None stands for all."""


def record_folder(study: str) -> Path:
    """Return where the record of a study, by name, is kept."""
    return home() / "records" / study


def read_latest(folder: Path) -> pd.DataFrame:
    """Return the last blend that stands, for each region and variant that is still forecast."""
    for name in ("latest.csv", "forecasts.csv"):  # the first release wrote only the latter
        if (folder / name).exists():
            return _latest_blends(read_table(folder / name))
    return pd.DataFrame(columns=ISSUE)


def first_unobserved(folder: Path) -> dict[tuple[str, str], date]:
    """Return, by region and variant, the record's earliest week that has no observation yet."""
    if not (path := folder / "forecasts.csv").exists():
        return {}
    weeks = read_table(path).query("observed.isna()").groupby(["region", "variant"])["valid"].min()
    return dict(zip(weeks.index, pd.DatetimeIndex(weeks).date, strict=True))


def extend(
    folder: Path, forecasts: pd.DataFrame, observed: pd.DataFrame, seed: int, current: Places = None
) -> pd.DataFrame:
    """Append the issues that are not yet in the record, and return all of it, scored.

    A day's issue is recorded again only if the forecast has changed, and either rests on a newer
    outside forecast or replaces a retracted one.

    Parameters
    ----------
    forecasts
        As from `ForecastModel.predict`, with the ``version`` that made them.
    observed
        ``region, variant, valid``, on a grid ``lat, lon``, ``observed_temperature`` in degC,
        its ``variable``, and each event's ``came_`` and ``event_``. Weeks that it lacks keep what
        they had.
    current
        The regions and variants that are still forecast, to which ``latest.csv`` is kept.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        numbers = dict.fromkeys(forecasts.select_dtypes(float), DECIMALS)
        new = forecasts.round(numbers).assign(recorded=_time())
        new = new.drop(columns=new.filter(regex=OBSERVED).columns)
        new["data_until"] = new["data_until"].dt.strftime("%Y-%m-%d")
        if (path := folder / "issued.csv").exists():
            earlier, keys = read_table(path), [*ISSUE, "lead", "forecast"]
            standing = earlier[_with_retractions(folder, earlier)["retracted"].isna()]
            changed = new[~_among(new, earlier, keys)]
            welcome = ~_among(new, standing, ISSUE) | _among(new, _better(new, standing), ISSUE)
            new = new[_among(new, changed, ISSUE) & welcome]
            new = pd.concat([earlier, new])
        _write(new, path)
        return _score(folder, observed, seed, current)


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
        shown = read_latest(folder)[["region", "variant"]].itertuples(index=False, name=None)
        _score(folder, pd.DataFrame(), seed, set(shown) or None)
    return chosen


def _better(new: pd.DataFrame, standing: pd.DataFrame) -> pd.DataFrame:
    """Return the new rows that rest on a newer outside issue than those recorded for that day."""
    outside, keys = list(new.filter(regex="^issued_")), [*ISSUE, "lead"]
    earlier = standing.reindex(columns=keys + outside).drop_duplicates(keys, keep="last")
    before = new[keys].merge(earlier, "left", keys)[outside]
    ours, theirs = (each.astype(object).fillna("").to_numpy(str) for each in (new[outside], before))
    return new[(ours > theirs).any(axis=1)]


def _score(folder: Path, observed: pd.DataFrame, seed: int, current: Places) -> pd.DataFrame:
    """Write the tables that follow from the issues, and return ``forecasts.csv``."""
    path = folder / "forecasts.csv"
    seen = pd.concat([observed, *([read_table(path)] if path.exists() else [])])
    table = _with_observations(read_table(folder / "issued.csv"), seen)
    # What was written down after its week had ended is no evidence of foresight.
    recorded = pd.to_datetime(table["recorded"]).dt.tz_localize(None)
    table["late"] = recorded >= table["valid"] + pd.Timedelta(days=7)
    table = _with_retractions(folder, table)
    in_time = table[~table["late"] & table["retracted"].isna()]
    superseded = in_time.duplicated(_with_cells([*ISSUE, "lead"], table), keep="last")
    table["superseded"] = superseded.reindex(table.index, fill_value=False)
    table["scored"] = table["observed"].notna() & table.index.isin(in_time.index[~superseded])
    _write(table, path)
    latest = _latest_blends(table)  # a grid's whole record is slow to read
    if current:
        latest = latest[latest.set_index(["region", "variant"]).index.isin(list(current))]
    _write(latest, folder / "latest.csv")

    # The record keeps no whole distributions, and its oldest rows may lack probabilities.
    columns = table.columns.union([*PROBABILITIES, *THRESHOLDS, "crps"], sort=False)
    scores: dict[str, list[pd.DataFrame]] = {"skill": [], "outside": [], "fortnight": []}
    for variant, rows in table[table["scored"]].reindex(columns=columns).groupby("variant"):
        for name, part in _score_tables(rows, seed):
            labelled = part.assign(variant=variant).drop(columns="crps")
            scores[name].append(labelled[["variant", *part.columns.drop("crps")]])
    for name, parts in scores.items():
        if parts:
            _write(pd.concat(parts), folder / f"{name}.csv")
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)
    return table


def _score_tables(rows: pd.DataFrame, seed: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield one variant's scores. An outside forecast is scored only on shared weeks."""
    raw = {name for name in rows["model"].unique() if name.endswith(RAW)}
    outside = sorted(n for each in raw if f"issued_{(n := each.removesuffix(RAW))}" in rows)
    ours = rows[~rows["model"].isin([*outside, *(name + RAW for name in outside)])]
    if len(ours):
        yield "skill", skill_table(ours, seed)
    if "fortnight_observed" in ours and ours["fortnight_observed"].notna().any():
        yield "fortnight", fortnight_skill(ours, seed)
    for name in outside:
        theirs = rows[rows["model"].isin([name, name + RAW])]
        for region, its in theirs.groupby("region"):
            both = pd.concat([its, ours[(ours["region"] == region) & (ours["model"] == BLEND)]])
            if len(common := common_weeks(both, "forecast")):
                yield "outside", skill_table(common, seed).assign(outside=name)


def _with_observations(issued: pd.DataFrame, seen: pd.DataFrame) -> pd.DataFrame:
    """Add what came of each week, taking the first row of ``seen`` that says."""

    def known(table: pd.DataFrame, source: pd.DataFrame, keys: list[str], name: str) -> pd.Series:
        rows = source.reindex(columns=[*keys, name]).dropna(subset=name).drop_duplicates(keys)
        return table[keys].merge(rows.astype(table[keys].dtypes), "left", keys)[name].astype(float)

    table, week = issued.copy(), _with_cells(WEEK, issued)
    temperature = known(table, seen, week, "observed_temperature")
    if "variable" in table:  # which a new version may change, and the oldest rows do not name
        week = [*week, "variable"]
        named = known(table, seen, week, "observed_temperature")
        temperature = named.where(table["variable"].notna(), temperature)
    table["observed_temperature"] = temperature
    table["observed"] = table["observed_temperature"] - table["normal"]
    for name in event_names(table):  # by its definition too, which a new version may change
        table[f"came_{name}"] = known(table, seen, [*week, f"event_{name}"], f"came_{name}")
    if "fortnight_forecast" in table:
        fourth = table[table["lead"] == FORTNIGHT[1]]
        later = known(table, fourth, _with_cells([*ISSUE, "recorded"], table), "observed")
        both = (table["observed"] + later) / 2
        table["fortnight_observed"] = both.where(table["fortnight_forecast"].notna())
    return table


def _latest_blends(record: pd.DataFrame) -> pd.DataFrame:
    standing = record["retracted"].isna() if "retracted" in record else True
    rows = record[(record["model"] == BLEND) & standing]
    rows = rows[rows["issued"] == rows.groupby(["region", "variant"])["issued"].transform("max")]
    return rows.drop_duplicates(_with_cells([*ISSUE, "lead"], rows), keep="last")


def _with_cells(keys: list[str], table: pd.DataFrame) -> list[str]:
    return keys + [name for name in CELL if name in table]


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
