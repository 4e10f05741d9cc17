"""One site's results in one variant, and what they say in words."""

import dataclasses
from calendar import month_name
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from swelter.climate.tails import Tail
from swelter.extremes import wording
from swelter.extremes.fit import Estimate, EventNumbers
from swelter.report.page import Finding, listed
from swelter.results import Results
from swelter.study.document import read_document
from swelter.study.load import BASE
from swelter.study.overlay import merge

# What a spell of each variable is called: one day of it, and several.
_SPELLS = {
    "tasmax": ("day", "{}-day spell"),
    "tasmin": ("night", "{}-night spell"),
    "tas": ("daily mean", "{}-day mean"),
}


@dataclass(frozen=True)
class CaseResults:
    """The rows of one site and variant, with the variant's settings."""

    tables: dict[str, pd.DataFrame]
    study: dict[str, Any]
    site: str
    variant: str

    def table(self, name: str) -> pd.DataFrame:
        """Return its rows of a result table."""
        table = self.tables[name]
        return table[(table["site"] == self.site) & (table["variant"] == self.variant)]

    @cached_property
    def fit(self) -> Any:
        """Its row of ``fits.csv``."""
        return next(
            self.table("fits").fillna({"units": "unknown"}).astype({"units": str}).itertuples()
        )

    @cached_property
    def numbers(self) -> EventNumbers:
        """The event's numbers, from this variant's data alone."""
        return EventNumbers.from_table(self.table("extremes"))

    @property
    def tail(self) -> Tail:
        """``hot`` or ``cold``."""
        return "hot" if self.study["target"]["tail"] == "hot" else "cold"

    @property
    def unit(self) -> str:
        """The target's units as they are printed. Empty if they are not known."""
        return wording.symbol(self.fit.units)

    @property
    def extreme(self) -> str:
        """What is taken from each year, such as ``hottest 14-day spell``."""
        target, hot = self.study["target"], self.tail == "hot"
        name, days = target["variable"], target["days"]
        if name not in _SPELLS:
            quantity = f"{days}-day mean of {name}" if days > 1 else name
            return f"{'highest' if hot else 'lowest'} {quantity}"
        if days == 1 and self.fit.spacing == "yearly":  # the table does not say of how many days
            return f"worst {'heat' if hot else 'cold'}"
        return f"{'hottest' if hot else 'coldest'} {_SPELLS[name][days > 1].format(days)}"

    @property
    def season(self) -> str:
        """The months in which it is sought, if they are not a calendar year."""
        first, last = self.fit.first_month, self.fit.last_month
        months = " to ".join(dict.fromkeys([month_name[first], month_name[last]]))
        return "" if (first, last) == (1, 12) else months

    @property
    def dates(self) -> str:
        """The event's days, such as ``30 July to 12 August 2003``, if they are known."""
        if pd.isna(self.fit.end):
            return ""
        return wording.dates(pd.Timestamp(self.fit.start), pd.Timestamp(self.fit.end))

    def sentence(self) -> str:
        """Return the result in one sentence, from the synthesis if this variant has one."""
        fit, numbers = self.fit, self.combined
        across = fit.first_month > fit.last_month
        year = f"{fit.event - 1}/{fit.event % 100:02}" if across else fit.event
        if self.study["target"]["months"] and self.season:
            year = f"{self.season} {year}"
        value = wording.degrees(numbers.magnitude.value, fit.units)
        subject = f"The {self.extreme} of {year} in {self.site}, at {value},"
        if pd.notna(fit.observed_in):
            subject = (
                f"In this model, an event as rare as that of {year} in {self.site}, at {value},"
            )
        return wording.sentence(subject, numbers, fit.change, fit.years, self.tail, fit.units)

    @property
    def synthesis(self) -> pd.DataFrame:
        """The rows that combine all the evidence, if this variant leads several that count."""
        rows = self.table("synthesis")
        return rows[(rows["evidence"] == "all") & rows["variants"].astype(str).str.contains(",")]

    @property
    def combined(self) -> EventNumbers:
        """Its `numbers`, with the ratio and the change in intensity of any `synthesis`."""
        rows = self.synthesis.itertuples()
        estimates = {row.quantity: Estimate(row.value, row.low, row.high) for row in rows}
        return dataclasses.replace(self.numbers, **estimates)

    def headline(self) -> Finding:
        """Return the sentence, with what it rests on."""
        fit = self.fit
        preposition = "on" if fit.start == fit.end else "from"
        dates = f"That was {preposition} {self.dates}. " if self.dates else ""
        basis = f"It rests on {fit.years} years in {fit.first_year}-{fit.last_year}"
        if len(self.synthesis):
            variants = listed(self.synthesis["variants"].iloc[0].split(", "))
            basis += f". For the effect of warming, the variants {variants} are combined"
        elif not fit.model:
            basis += " of one observed dataset, and on no climate model"
        short = fit.years < wording.QUOTABLE_YEARS
        return Finding(self.sentence(), f"{dates}{basis}.", "caution" if short else "result")

    def cautions(self) -> list[str]:
        """Return what else a reader of its numbers should know."""
        unused = self.table("synthesis")["left_out"].dropna().unique()
        return [
            *self.table("notes")["note"],
            *(f"The synthesis leaves out {each}." for each in unused),
        ]


def cases_of(results: Results) -> list[CaseResults]:
    """Return every site and variant that has results, in the study's order."""
    study = read_document(results.folder / "study.yaml")
    overlays = {BASE: {}} | study.get("variants", {})
    tables = {name: results.table(name) for name in results.tables}
    return [
        CaseResults(tables, merge(study, overlays[variant]), site, variant)
        for site, variant in tables["fits"][["site", "variant"]].itertuples(index=False)
    ]


def first_at_each_site(cases: Iterable[CaseResults]) -> list[CaseResults]:
    """Return each site's leading case: ``base``, unless that failed."""
    first: dict[str, CaseResults] = {}
    for case in cases:
        first.setdefault(case.site, case)
    return list(first.values())
