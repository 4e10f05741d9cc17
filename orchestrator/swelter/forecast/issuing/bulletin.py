"""The coming weeks in words and a table, for the report and for the commands."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import pandas as pd

from swelter.forecast.grid import GRID, mean_over_cells

CHANCES = {"p_below": "Cold", "p_normal": "Normal", "p_above": "Warm", "p_hot": "Hot"}
NO_SKILL = "none"


@dataclass(frozen=True)
class Bulletin:
    """The latest forecast of each region."""

    headline: str
    """When it was issued, and how old its data are."""
    rows: pd.DataFrame
    """Text, with a row for each region and week."""
    caption: str

    @classmethod
    def of(cls, forecasts: pd.DataFrame, today: date | None = None) -> Self:
        """Word one model's rows from `ForecastModel.forecast`, with one issue for each region.

        With ``today``, it says how many days old the data are.
        """
        table = mean_over_cells(forecasts).sort_values(["region", "lead"])
        issued = table["issued"]
        # The oldest rows of a record do not say; their data had no latency.
        until = pd.to_datetime(table["data_until"]).fillna(issued - pd.Timedelta(days=1))
        age = (today - until.min().date()).days if today else 0
        headline = f"Issued on {_days(issued)}, from temperatures up to {_days(until)}"
        headline += f", {age:,} day{'s' * (age > 1)} ago." if age > 0 else "."

        is_grid = "skilful_share" in table and table["skilful_share"].notna().any()
        interval = (
            f"{level:.0%} interval" if pd.notna(level := table["level"].max()) else "Interval"
        )
        rows = {
            "Region": table["region"],
            "Week from": table["valid"].map(lambda day: f"{day:%a %Y-%m-%d}"),
            "°C": table["forecast_temperature"].map("{:z.1f}".format),
            interval: [
                f"{low:z.1f} to {high:z.1f}"
                for low, high in table[["lower_temperature", "upper_temperature"]].to_numpy()
            ],
            "From normal": table["forecast"].map("{:+z.1f}".format),
        }
        caption = "Weekly means, and their difference from the normal in K."
        if is_grid:
            del rows[interval]
            caption += f" The rows of '{GRID}' are means over its cells."
        if table["p_hot"].notna().any():
            rows |= {label: table[name].map("{:.0%}".format) for name, label in CHANCES.items()}
            caption += (
                " Cold, normal and warm are the thirds of the training years' weeks at that time "
                "of year, after the trend; hot is their warmest tenth. Climatology gives them 33, "
                "33, 33 and 10%."
            )
        if table["skill"].notna().any():
            rows["Skill"] = [_verdict(row) for _, row in table.iterrows()]
            caption += (
                " Skill is how far the error was below climatology's in the test years. With "
                f"'{NO_SKILL}', the forecast was no better than climatology, within chance."
            )
        return cls(headline, pd.DataFrame(rows), caption)

    def __str__(self) -> str:
        return f"{self.headline}\n{self.rows.to_string(index=False)}\n{self.caption}"


def _days(days: pd.Series) -> str:
    first, last = (f"{day:%A} {day.day} {day:%B %Y}" for day in (days.min(), days.max()))
    return first if first == last else f"{first} to {last}"


def _verdict(row: pd.Series) -> str:
    if pd.notna(share := row.get("skilful_share")):
        return f"in {share:.0%} of cells" if share else NO_SKILL
    return f"{row['skill']:.0%}" if row["skilful"] == 1 else NO_SKILL
