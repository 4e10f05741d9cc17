"""What drivers and inputs are called, and their colours."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import pandas as pd

from swelter.climate.extremes import Tail, sign_of
from swelter.report import style
from swelter.report.page import listed, number

SYNTHETIC = (
    "These data are synthetic. The climate was made up, with drivers of known strength, to show "
    "that the method finds them. Nothing here is a finding about a real place."
)
RAW_FIELDS = (
    "As in the paper's method, the fields keep the rise that comes with warmer air, so much of the "
    "warming is credited to them and too little to the forcing. `circulation.remove_rise`, which "
    "is on unless `method` is `paper`, takes the rise out."
)
MAX_QUOTED = 8
_DRIVERS = {
    "circulation": ("circulation", style.BLUE),
    "land": ("land", style.GREEN),
    "forcing": ("forcing", style.VERMILION),
    "noise": ("noise control", style.GREY),
    "yesterday": ("yesterday's heat", style.PURPLE),
    "season": ("time of year", style.SKY),
    "unexplained": ("unexplained", "#b8c0c8"),
    "anomaly": ("anomaly", style.INK),
}
_SPARE_COLOURS = (style.ORANGE, style.PURPLE, style.SKY, style.YELLOW)
_TEMPERATURES = {"tasmax": "maximum", "tasmin": "minimum", "tas": "mean"}
_FEATURES = {
    r"g(\d+)": r"geopotential at \1 hPa",
    r"t(\d+)": r"temperature at \1 hPa",
    "psl": "sea-level pressure",
    "ts": "surface temperature",
    r"swvl(\d)": r"soil moisture in layer \1",
    r"spi(\d+)": r"\1-day precipitation index, SPI",
    r"spei(\d+)": r"\1-day water-balance index, SPEI",
    "co2": "the season's mean CO₂",
    "year": "the year, standing in for CO₂",
    "noise": "a random number",
    "yesterday": "the target's anomaly of the day before",
    "gmst": "the global mean temperature",
    "season": "the normal for the time of year",
    "circulation": "all fields together",
}


@dataclass(frozen=True)
class Target:
    """The words for what a study calls extreme. The defaults are for results that do not say."""

    percentile: float
    reference_years: str
    variable: str = "tasmax"
    days: int = 1
    tail: Tail = "hot"
    threshold: float | None = None
    target_units: str = "degC"

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> "Target":
        """Take it from the attributes of a SHAP file or of ``event.nc``."""
        return cls(
            **{key: attributes[key] for key in cls.__dataclass_fields__ if key in attributes}
        )

    @property
    def sign(self) -> int:
        """1 if high values are extreme, and -1 if low ones are."""
        return sign_of(self.tail)

    @property
    def units(self) -> str:
        """``°C``, for a temperature."""
        return {"degC": "°C", "unknown": "units"}.get(self.target_units, self.target_units)

    @property
    def extremes(self) -> str:
        """``hot days``, ``warm nights``, ``5-day cold spells`` and so on."""
        hot = self.tail == "hot"
        if self.variable not in _TEMPERATURES:
            spells = "days" if self.days == 1 else f"{self.days}-day spells"
            return f"{spells} of {'high' if hot else 'low'} {self.variable}"
        if self.variable == "tasmin":
            nights = "warm nights" if hot else "cold nights"
            return nights if self.days == 1 else f"{self.days}-day spells of {nights}"
        if self.days == 1:
            return f"{self.tail} days"
        return f"{self.days}-day {'heatwaves' if hot else 'cold spells'}"

    @property
    def quantity(self) -> str:
        """``minimum temperature``, or ``5-day mean of the maximum temperature``."""
        kind = _TEMPERATURES.get(self.variable)
        daily = f"{kind} temperature" if kind else self.variable
        return daily if self.days == 1 else f"{self.days}-day mean of the {daily}"

    @property
    def limit(self) -> str:
        """``above the 90th percentile of 1961-1990``, or ``below 0 °C``."""
        side = "above" if self.tail == "hot" else "below"
        if self.threshold is not None:
            return f"{side} {self.threshold:g}\N{NBSP}{self.units}"
        return f"{side} the {ordinal(self.percentile)} percentile of {self.reference_years}"

    @property
    def peak(self) -> str:
        """What the most extreme day of an event is called."""
        if self.variable not in _TEMPERATURES or self.days > 1:
            return "the peak"
        if self.variable == "tasmin":
            return "the warmest night" if self.tail == "hot" else "the coldest night"
        return "the hottest day" if self.tail == "hot" else "the coldest day"

    def departure(self, anomaly: float) -> str:
        """Return ``4.2 °C above the 1961-1990 normal``."""
        size = f"{number(abs(anomaly), 1)}\N{NBSP}{self.units}"
        return f"{size} {'above' if anomaly >= 0 else 'below'} the {self.reference_years} normal"

    def parts(self, table: pd.DataFrame) -> str:
        """Return each driver's part in words, from ``value, low, high`` by quantity."""

        def part(name: str, row: pd.Series) -> str:
            interval = span(row["low"], row["high"], signed=True)
            size = f"{number(row['value'], 1, signed=True)}\N{NBSP}{self.units}"
            return f"{part_name(name)} {size}" + (f" ({interval})" if interval else "")

        return listed(part(str(name), row) for name, row in table.drop("anomaly").iterrows())


def part_name(quantity: str) -> str:
    """Return what a part of the anomaly is called in running text."""
    return {"land": "soil", "forcing": "warming"}.get(quantity, quantity)


def driver_name(driver: str) -> str:
    """Return a driver's name in running text."""
    return _DRIVERS.get(driver, (driver,))[0]


def driver_colour(driver: str) -> str:
    """Return the colour that a driver has in every figure."""
    return _DRIVERS.get(driver, (driver, style.ORANGE))[1]


def driver_colours(drivers: Iterable[str]) -> dict[str, str]:
    """Return colours for drivers that share one axis, where the user's own must be told apart."""
    spare = cycle(_SPARE_COLOURS)
    return {name: driver_colour(name) if name in _DRIVERS else next(spare) for name in drivers}


def feature_label(feature: str) -> str:
    """Return an input's short name for a figure."""
    return re.sub(r"_lag(\d+)$", r", lag \1", typeset(feature.replace("co2", "CO2")))


def feature_meaning(feature: str) -> str:
    """Return what an input is, in words."""
    name, _, lag = feature.partition("_lag")
    for pattern, meaning in _FEATURES.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(meaning) + {"": "", "0": ", on the same day"}.get(
                lag, f", {lag} days before"
            )
    return feature


def typeset(text: str) -> str:
    """Return a sentence from a result file with a subscript in CO2."""
    return re.sub(r"\bCO2\b", "CO₂", text).replace("degC", "°C").replace(" -", " \N{MINUS SIGN}")


def capitalised(text: str) -> str:
    """Return text with its first letter in upper case, and the others as they were."""
    return text[:1].upper() + text[1:]


def quoted(names: Iterable[str]) -> str:
    """Return variants' names in a sentence, where they would otherwise read as plain words."""
    names = [f"“{name}”" for name in names]
    if len(names) > MAX_QUOTED:
        names[MAX_QUOTED - 1 :] = [f"{len(names) - MAX_QUOTED + 1} more"]
    return listed(names)


def counted(count: int, noun: str) -> str:
    """Return ``1 day`` or ``1,200 days``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(low: float, high: float, digits: int = 1, *, signed: bool = False) -> str | None:
    """Return an interval as text, or None if there is none."""
    if pd.isna(low):
        return None
    return f"{number(low, digits, signed=signed)} to {number(high, digits, signed=signed)}"


def with_span(
    value: float, low: float, high: float, digits: int = 1, *, signed: bool = False
) -> str:
    """Return a value, and its interval in brackets if it has one."""
    interval = span(low, high, digits, signed=signed)
    return number(value, digits, signed=signed) + (f" ({interval})" if interval else "")


def ordinal(value: float) -> str:
    """Return ``90th`` or ``97.5th``."""
    suffixes = {1: "st", 2: "nd", 3: "rd"} if value % 100 // 10 != 1 else {}
    return f"{value:g}{suffixes.get(value % 10, 'th')}"  # type: ignore[call-overload]
