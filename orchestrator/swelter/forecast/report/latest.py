"""The latest forecast in a study's record, in words and as a table, for the front page."""

from pathlib import Path

import pandas as pd

from swelter.forecast.issuing.record import latest_blends
from swelter.report.page import MISSING, Block, Finding, Table, number
from swelter.study.load import BASE
from swelter.tables import read_table

MAX_PLACES = 12
COLUMNS = [
    *("region", "lat", "lon", "variant", "model", "issued", "lead", "valid", "retracted"),
    *("forecast", "lower", "upper", "forecast_temperature", "p_hot", "skilful"),
]


def latest_forecast(record: Path, today: pd.Timestamp) -> list[Block]:
    """Return the base variant's last blend that was not retracted, given the record's folder."""
    path = record / "latest.csv"
    if not path.exists():  # the first release wrote none
        path = record / "forecasts.csv"
    # The oldest records lack some columns, and only a grid's has `lat` and `lon`.
    table = (read_table(path) if path.exists() else pd.DataFrame()).reindex(columns=COLUMNS)
    rows = latest_blends(table[(table["variant"] == BASE) & table["forecast"].notna()])
    if rows.empty:
        return ["No forecast is on record. “swelter record” issues one, and so does a schedule."]
    rows = rows.sort_values(["region", "lead"])
    rows = rows.assign(place=list(map(_place, rows["region"], rows["lat"], rows["lon"])))
    first_week = rows[rows["lead"] == rows["lead"].min()].sort_values("forecast")
    ends = first_week.iloc[[0, -1]].drop_duplicates("place")
    caption = "The blend's weekly means, with their intervals."
    if len(first_week) > MAX_PLACES:
        caption += f" These are the two extremes of the {len(first_week):,} places in {path}."
        rows = rows[rows["place"].isin(ends["place"])].sort_values(["place", "lead"])
    passed = rows["valid"].max() + pd.Timedelta(days=7) <= today
    return [_in_words(ends, passed), _table(rows, caption)]


def _place(region: str, lat: float, lon: float) -> str:
    return region if pd.isna(lat) else f"the cell {lat:g}, {lon:g}"


def _in_words(ends: pd.DataFrame, passed: bool) -> Finding:
    amounts = [f"{_from_normal(row)} in {row['place']}" for _, row in ends.iterrows()]
    amount = f"between {' and '.join(amounts)}" if len(amounts) > 1 else amounts[0]
    headline = f"Forecast for the week from {ends['valid'].iloc[0]:%Y-%m-%d}: {amount}."
    detail = (
        f"Against the normal for the time of year; issued on {ends['issued'].iloc[0]:%Y-%m-%d}."
    )
    if passed:
        return Finding(headline, f"{detail} All its weeks have passed.", "caution")
    return Finding(headline, detail)


def _from_normal(row: pd.Series) -> str:
    low, high = (number(row[bound], 1, signed=True) for bound in ("lower", "upper"))
    return f"{number(row['forecast'], 1, signed=True)} K ({low} to {high})"


def _table(rows: pd.DataFrame, caption: str) -> Table:
    columns = {
        "Place": rows["place"],
        "Week from": rows["valid"].dt.strftime("%Y-%m-%d"),
        "From the normal": rows.apply(_from_normal, axis=1),
        "°C": rows["forecast_temperature"].map(lambda value: number(value, 1)),
    }
    if rows["p_hot"].notna().any():
        columns["Hot week"] = rows["p_hot"].map(lambda p: MISSING if pd.isna(p) else f"{p:.0%}")
        caption += " A hot week is above the 90th percentile, so its usual chance is 10%."
    if rows["skilful"].notna().any():
        columns["Skill shown"] = rows["skilful"].map({True: "yes", False: "no"})
    return Table(pd.DataFrame(columns), caption, labels=2)
