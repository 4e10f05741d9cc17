"""The table of years that a fit rests on: extremes, covariates, and what is left out and why."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from swelter.climate.tails import Tail, sign_of
from swelter.errors import DataError
from swelter.extremes.fit import Fit, fit_record
from swelter.util.years import format_years

GLOBAL_MEAN = "gmst"
MIN_YEARS = 20
"""The fewest years that are fitted. Each covariate beside the global mean needs 5 more."""
RESERVED = (
    *("site", "variant", "year", "value", "start", "end", "interpolated", "gap_error", "left_out"),
    *("adjusted", "return_period", "expected", "expected_low", "expected_high", GLOBAL_MEAN),
)
"""The columns of the table of years, beside which each further covariate gets its own."""


def given_extremes(yearly: pd.Series) -> pd.DataFrame:
    """Return extremes that came one to a year, in the columns of those found in daily data."""
    years = pd.RangeIndex(yearly.index[0], yearly.index[-1] + 1, name="year")
    value = yearly.reindex(years)
    unknown = {"start": pd.NaT, "end": pd.NaT, "interpolated": 0, "gap_error": np.nan}
    return pd.DataFrame(
        {"value": value, **unknown, "left_out": np.where(value.isna(), "no data", "")}
    )


def shows_its_extreme(extremes: pd.DataFrame, year: int, tail: Tail) -> bool:
    """Return whether a year can be the event: it is whole enough, or already above the median.

    A heatwave can so be studied while its summer is still under way, but a spring that the data
    end in is not mistaken for the year's hottest spell.
    """
    if year not in extremes.index or np.isnan(extremes.at[year, "value"]):
        return False
    row, whole = extremes.loc[year], extremes["value"][extremes["left_out"] == ""]
    remarkable = sign_of(tail) * (row["value"] - whole.median()) > 0
    return bool(not row["left_out"] or row["gap_error"] <= whole.std() or remarkable)


def require_event(extremes: pd.DataFrame, event: int, tail: Tail) -> None:
    """Refuse an event year whose data do not show its extreme."""
    if not shows_its_extreme(extremes, event, tail):
        usable = [year for year in extremes.index if shows_its_extreme(extremes, year, tail)]
        lacks = "too few days of" if extremes["value"].notna().get(event) else "no data for"
        raise DataError(
            f"There are {lacks} {event}, the event's year.",
            f"Give data that cover it, or choose an `event` in {format_years(usable)}.",
        )


@dataclass(frozen=True)
class YearlyRecord:
    """A site's yearly extremes with their covariates."""

    table: pd.DataFrame
    """Indexed by ``year``: the columns of `yearly_extremes`, and then the covariates."""
    tail: Tail
    event: int
    climate: pd.Series
    """The covariates in the event's year."""

    @classmethod
    def of(
        cls,
        extremes: pd.DataFrame,
        covariates: Mapping[str, pd.Series],
        event: int,
        tail: Tail,
        years: Collection[int] | None = None,
    ) -> "YearlyRecord":
        """Join yearly extremes to covariates, the global mean first, that reach the event's year.

        The event counts despite its gaps if it shows its extreme. So does a year that is beyond
        every whole one, since a fit without it could call impossible what has happened. If
        ``years`` are named, only they are fitted.

        Raises
        ------
        DataError
            If too few years remain.
        """
        table = extremes.assign(**covariates)
        if years is not None:
            table = table[table.index.isin([*years, event])].copy()
        signed = sign_of(tail) * table["value"]
        counts = signed > signed[table["left_out"] == ""].max()
        counts |= (table.index == event) & shows_its_extreme(extremes, event, tail)
        table.loc[counts, "left_out"] = ""
        if years is not None and event not in years:
            table.loc[table.index == event, "left_out"] = "not in `years`"
        for name in covariates:
            table.loc[table[name].isna() & (table["left_out"] == ""), "left_out"] = f"no {name}"
        climate = pd.Series({name: series[event] for name, series in covariates.items()})
        record = cls(table, tail, event, climate)
        if len(record.extremes) < (needed := MIN_YEARS + 5 * (len(covariates) - 1)):
            lost = f" Left out: {record.losses}." if record.losses else ""
            raise DataError(
                f"A fit needs {needed} years, and only {len(record.extremes)} can be used.{lost}",
                "Give a longer record.",
            )
        return record

    @property
    def extremes(self) -> pd.Series:
        """The values of the years that are fitted."""
        return self.table["value"][self.table["left_out"] == ""]

    @property
    def departures(self) -> pd.DataFrame:
        """The covariates of those years, less their values in the event's year."""
        return self.table.loc[self.extremes.index, self.climate.index] - self.climate

    @property
    def losses(self) -> str:
        """The years that are left out, by reason. Empty if there are none."""
        return describe_losses(self.table["left_out"])

    def fit(self, resamples: int, seed: int) -> Fit:
        """Fit the years that count."""
        return fit_record(self.extremes, self.departures, self.tail, resamples, seed)


def describe_losses(left_out: pd.Series) -> str:
    """Return reasons by year as text, such as ``1959-1961 (no data); 1989 (a gap at its peak)``."""
    lost = left_out[left_out.fillna("") != ""]
    groups = lost.groupby(lost, sort=False).groups
    return "; ".join(f"{format_years(list(years))} ({why})" for why, years in groups.items())
