"""Every variant's estimate of a kind's quantities, and the tables that a sweep makes of them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from swelter.report.page import number
from swelter.results import PLACES, Case, Results
from swelter.study.variants import BASE, COLUMNS
from swelter.sweep.choices import factor_effects
from swelter.tables import write_tables

BOUNDS = ["value", "low", "high"]


@dataclass(frozen=True)
class Quantity:
    """How one of a kind's quantities is named and shown."""

    label: str
    """In running text, such as ``the probability ratio``."""
    units: str = ""
    digits: int = 1
    signed: bool = False
    ratio: bool = False
    """It is positive and spans orders of magnitude, so its axis is logarithmic."""
    in_answer: bool = True
    """It is part of the report's answer, unlike a score."""

    def text(self, value: float) -> str:
        """Return a value without its units."""
        if math.isinf(value):
            return "infinity"
        if self.ratio and pd.notna(value):
            return f"{float(f'{value:.2g}'):,.10g}"
        return number(value, self.digits, signed=self.signed)

    def span(self, low: float, high: float) -> str:
        """Return ``+2.7 to +4.8 °C``."""
        return f"{self.text(low)} to {self.with_units(high)}"

    def with_interval(self, value: float, low: float, high: float, *, units: bool = False) -> str:
        """Return ``+4.7 (+4.2 to +5.3)``, or the value alone if it has no interval."""
        text = self.with_units(value) if units else self.text(value)
        return text if pd.isna(low) else f"{text} ({self.text(low)} to {self.text(high)})"

    def with_units(self, value: float) -> str:
        """Return ``+4.8 °C``."""
        space = "" if self.units in ("", "%") else "\N{NBSP}"
        return f"{self.text(value)}{space}{self.units}"


def read_variants(results: Results) -> pd.DataFrame:
    """Return ``variants.csv`` as text. It has no rows if the study has only its base."""
    path = results.folder / "variants.csv"
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS, dtype=str)
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def asking_otherwise(results: Results) -> set[str]:
    """Return the variants that ask another question than the base, or ask it of another world.

    Climate models do not test an answer about the observations, nor the other way round.
    """
    variants = read_variants(results)
    is_model = variants["climate_model"] != ""
    base_is_model = is_model[variants["role"] == BASE].any()
    differs = (variants["other_question"] != "") | (is_model != base_is_model)
    return set(variants["variant"][differs])


@dataclass(frozen=True)
class Estimates:
    """What a kind of study says of its variants. Ranges, choices and the curve follow from it."""

    results: Results
    table: pd.DataFrame
    """The place, ``variant, quantity, value, low, high``."""
    quantities: Mapping[str, Quantity]
    """By name. The first that is in the answer sets the units in which choices are ranked."""
    unreliable: Collection[tuple[str, str]] = ()
    """The places and variants whose numbers are no evidence. They count in no range."""

    @classmethod
    def of_scores(
        cls, results: Results, place: str, scores: Mapping[Case, Mapping[str, float]]
    ) -> Self:
        """Take each case's scores in the registry, for a kind that names no quantities."""
        rows = [(*case, *score) for case, of_case in scores.items() for score in of_case.items()]
        table = pd.DataFrame(rows, columns=[place, "variant", "quantity", "value"])
        quantities = {name: Quantity(name, digits=3) for name in table["quantity"]}
        return cls(results, table.assign(low=math.nan, high=math.nan), quantities)

    @cached_property
    def variants(self) -> pd.DataFrame:
        """The rows of ``variants.csv``."""
        return read_variants(self.results)

    @property
    def factors(self) -> list[str]:
        """The sweep's keys, if there is one."""
        return [name for name in self.variants if name not in COLUMNS]

    @property
    def place(self) -> str:
        """``site`` or ``region``."""
        return next(name for name in PLACES if name in self.table)

    @property
    def places(self) -> list[str]:
        """Those with results."""
        return self.table[self.place].unique().tolist()

    def at(self, place: str | None) -> pd.DataFrame:
        """Return one place's estimates, joined with `variants`, and whether each ``counts``.

        With None, they are the mean over the places, or for a ratio the median, and have no
        interval. A variant that failed at some place is then left out: its mean is of other places.
        """
        table = self.table[self.table["quantity"].isin(self.quantities)].dropna(subset="value")
        cases = pd.MultiIndex.from_frame(table[[self.place, "variant"]])
        table = table.assign(reliable=~cases.isin(list(self.unreliable)))
        if place is not None or len(self.places) == 1:
            table = table[table[self.place] == (place or self.places[0])]
        else:
            table = self._over_places(table)
        rows = self.variants.merge(table, on="variant")
        controls = self.variants["variant"][self.variants["role"] == "control"]
        left_out = rows["variant"].isin({*asking_otherwise(self.results), *controls})
        return rows.assign(counts=rows["reliable"] & ~left_out)

    def write_tables(self) -> None:
        """Write ``sweep.csv`` and ``choices.csv`` among the results, if the study has a sweep."""
        if not self.factors:
            return
        keys = [self.place, "quantity"]
        swept = self.table.merge(self.variants[self.variants["role"] == "sweep"], on="variant")
        choices = []
        for key, rows in swept.groupby(keys, sort=False):
            comparable = factor_effects(rows[rows["other_question"] == ""], self.factors)
            effects = factor_effects(rows, self.factors)
            effects = effects.assign(same_question_share=comparable["share"]).reset_index()
            choices.append(effects.assign(**dict(zip(keys, key, strict=True))))
        columns = [*keys, "factor", "share", "low", "high", "low_level", "high_level"]
        tables = {
            "sweep": swept[[self.place, "variant", *self.factors, "quantity", *BOUNDS]],
            "choices": pd.concat(
                [each for each in choices if len(each)] or [pd.DataFrame()]
            ).reindex(columns=[*columns, "same_question_share"]),
        }
        write_tables(tables, self.results.folder)

    def _over_places(self, table: pd.DataFrame) -> pd.DataFrame:
        first = table["variant"].iloc[0]
        # The places of the first variant's own summary: those with skill, if there are any.
        of_first = table[table["variant"] == first]
        places = of_first[of_first["reliable"] | ~of_first["reliable"].any()][self.place]
        by_case = table[table[self.place].isin(places)].groupby(["variant", "quantity"], sort=False)
        means = by_case.agg(
            value=("value", "mean"),
            median=("value", "median"),
            places=("value", "size"),
            reliable=("reliable", lambda marks: marks.mean() > 0.5),
        ).reset_index()
        is_ratio = means["quantity"].map(lambda name: self.quantities[name].ratio)
        means["value"] = means["median"].where(is_ratio, means["value"])
        whole = means["places"] == means.groupby("quantity")["places"].transform("max")
        return means[whole].assign(low=math.nan, high=math.nan)
