"""The coming weeks in words and a table, for the terminal, the report and the record."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from swelter.findings import Finding
from swelter.forecast.fitting.outside import outside_cautions
from swelter.forecast.grid import GRID, mean_over_cells
from swelter.forecast.scoring.skill import MIN_SKILL, event_names
from swelter.report.page import listed, number

TEMPERATURES = {
    "tas": "air temperature",
    "tasmax": "daily maximum temperature",
    "tasmin": "daily minimum temperature",
    "ts": "surface temperature",
}
CLASSES = {
    "Below normal": ("p_below", "under", "below"),
    "Near normal": ("p_normal", None, None),
    "Above normal": ("p_above", "over", "above"),
    "Far above": ("p_hot", "over", "hot"),
}
"""Their probabilities and bounds. They are relative to the time of year, so none is called hot."""
NO_SKILL = "none"
MAX_ANSWERS = 3
MAX_NAMED = 3


@dataclass(frozen=True)
class Bulletin:
    """The latest forecast of each region."""

    title: str
    """The variable and the place."""
    basis: str
    """When it was issued, what it rests on, and how old that is."""
    answers: list[Finding]
    """The first week in a sentence, for each of a few regions or for all."""
    cautions: list[Finding]
    rows: pd.DataFrame
    """Text, with a row for each region and week."""
    caption: str

    @classmethod
    def of(cls, forecasts: pd.DataFrame, today: date | None = None) -> Self:
        """Word one model's rows from `ForecastModel.forecast`, with one issue for each region.

        With ``today``, it says how many days old the data are.
        """
        # A record's oldest rows lack some columns, and its variants may lack each other's.
        table = mean_over_cells(forecasts).dropna(axis="columns", how="all")
        table = table.sort_values(["region", "lead"], ignore_index=True)
        table["place"] = table.get("place", table["region"]).fillna(table["region"])
        variable = TEMPERATURES.get(table.get("variable", {0: ""})[0], "temperature")
        cautions = [Finding(each, tone="caution") for each in outside_cautions(table)]
        if today and table["valid"].max().date() + pd.Timedelta(days=7) <= today:
            cautions.append(Finding("All the weeks of this forecast have passed.", tone="caution"))
        rows, caption = _rows(table)
        title = f"Weekly mean {variable} for {place_of(table['place'])}"
        return cls(title, _basis(table, today), _answers(table), cautions, rows, caption)

    def __str__(self) -> str:
        cautions = [f"Caution: {each.headline}" for each in self.cautions]
        table = self.rows.to_string(index=False)
        return "\n".join([self.title, self.basis, *cautions, table, self.caption])


def place_of(places: pd.Series) -> str:
    """Return some regions in words."""
    regions = places.unique()
    return listed(regions) if len(regions) <= MAX_NAMED else f"{len(regions)} regions"


def chance(probability: float) -> str:
    """Return a probability in percent. No forecast is certain, so none reads 0% or 100%."""
    if pd.isna(probability):
        return "-"
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def _basis(table: pd.DataFrame, today: date | None) -> str:
    def dated(days: pd.Series) -> str:
        age = (today - days.min().date()).days if today else 0
        return _days(days) + (f" ({age:,} day{'s' if age > 1 else ''} ago)" if age > 0 else "")

    eve = table["issued"] - pd.Timedelta(days=1)  # the oldest records had no latency
    until = pd.to_datetime(table.get("data_until", eve)).fillna(eve)
    sources = [f"temperatures up to {dated(until)}"]
    for column in table.filter(regex="^issued_"):
        days = pd.to_datetime(table[column]).dropna()
        sources.append(f"{str(column).removeprefix('issued_')}'s forecast of {dated(days)}")
    return f"Issued on {_days(table['issued'])}, from {', and '.join(sources)}."


def _days(days: pd.Series) -> str:
    first, last = (f"{day:%A} {day.day} {day:%B %Y}" for day in (days.min(), days.max()))
    return first if first == last else f"{first} to {last}"


def _answers(table: pd.DataFrame) -> list[Finding]:
    first = table[table["lead"] == table["lead"].min()]

    def departure(row: pd.Series) -> str:
        if abs(row["forecast"]) < 0.05:
            return "at the normal"
        return f"{abs(row['forecast']):.1f} °C {'below' if row['forecast'] < 0 else 'above'} normal"

    if len(first) > MAX_ANSWERS:
        low, high = (first.loc[each] for each in first["forecast"].agg(["idxmin", "idxmax"]))
        return [
            Finding(
                f"The forecast for the week from {_days(first['valid'])} ranges from "
                f"{departure(low)} in {low['region']} to {departure(high)} in {high['region']}."
            )
        ]
    answers = []
    for _, row in first.iterrows():
        where, reach = f"in {row['place']}", f" ({_interval(row)})"
        if row["region"] == GRID:
            where, reach = f"over {row['place']}", ""
        events = (
            f"The chance of {row[f'event_{name}']} is {chance(row[f'p_{name}'])}."
            for name in event_names(table)
        )
        headline = (
            f"The week from {_days(pd.Series([row['valid']]))} {where} is forecast at "
            f"{number(row['forecast_temperature'], 1)} °C{reach}, {departure(row)}."
        )
        answers.append(Finding(headline, " ".join(events)))
    return answers


def _interval(row: pd.Series) -> str:
    if pd.isna(row.get("lower")):
        return "-"
    return " to ".join(number(row["normal"] + row[end], 1) for end in ("lower", "upper"))


def _rows(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return the table of weeks and its caption."""
    weeks = table.assign(week=table["valid"].map(lambda day: f"{day:%a %Y-%m-%d}"))
    if "fortnight_forecast" in table:
        both = table.dropna(subset="fortnight_forecast").filter(regex="^(region|fortnight_)")
        both = both.rename(columns=lambda name: name.removeprefix("fortnight_"))
        weeks = pd.concat([weeks, both.assign(week="Weeks 3 and 4")], ignore_index=True)
        weeks = weeks.sort_values("region", kind="stable")
    is_grid = bool((table["region"] == GRID).any())
    level = f"{table['level'].max():.0%} interval" if "level" in table else "Interval"
    rows = {
        "Region": weeks["region"],
        "Week from": weeks["week"],
        "°C": (weeks["normal"] + weeks["forecast"]).map(partial(number, digits=1)),
        level: weeks.apply(_interval, axis="columns"),
        "From normal": (weeks["forecast"].round(1) + 0).map(partial(number, digits=1, signed=True)),
    }
    caption = ["Temperatures are in °C."]
    if table["region"].nunique() == 1:
        del rows["Region"]
    if is_grid:  # the mean of the cells' intervals or bounds is none for their mean
        del rows[level]
        caption.append("Each number is the mean of the grid's cells.")
    if "p_hot" in table:
        for label, (name, side, bound) in CLASSES.items():
            rows[label] = weeks[name].map(chance)
            if bound and not is_grid:
                limits = f" {side} " + (weeks["normal"] + weeks[bound]).map(
                    partial(number, digits=1)
                )
                rows[label] += limits.where(weeks[name].notna(), "")
        caption.append(
            "At that time of year, a third of the weeks are below, near and above normal, and a "
            "tenth far above."
        )
    for name in event_names(table):
        usual = weeks[f"usual_{name}"]
        in_brackets = (" (" + usual.map(chance) + ")").where(usual.notna(), "")
        rows[f"{name} (usual)"] = weeks[f"p_{name}"].map(chance) + in_brackets
        caption.append(f"{name}: {table[f'event_{name}'].dropna().iloc[0]} in the week.")
    if "skilful" in table or "skilful_share" in table:
        rows["Skill"] = weeks.apply(_skill, axis="columns")
        caption.append(
            "Skill is how far the error was below climatology's in test weeks like this one. "
            f"With '{NO_SKILL}', that lead was no better than climatology, within chance."
        )
    return pd.DataFrame(rows), " ".join(caption)


def _skill(row: pd.Series) -> str:
    if pd.isna(row["lead"]):
        return "-"
    if pd.notna(share := row.get("skilful_share")):
        return f"in {chance(share)} of cells" if share else NO_SKILL
    if row["skilful"] != 1:
        return NO_SKILL
    if np.isnan(skill := row.get("skill", np.nan)):
        return "untested"
    return f"{skill:.0%}" if skill > MIN_SKILL else "none in such weeks"
