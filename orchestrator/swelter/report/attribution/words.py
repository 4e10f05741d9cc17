"""What drivers and inputs are called, and their colours."""

import calendar
import re
from collections.abc import Iterable

import pandas as pd

from swelter.climate.calendar import first_month_of_year
from swelter.report import style
from swelter.report.page import listed, number

SYNTHETIC = (
    "These data are synthetic. The climate was made up, with drivers of known strength, to show "
    "that the method finds them. Nothing here is a finding about a real place."
)
_DRIVERS = {
    "circulation": ("circulation", style.BLUE),
    "land": ("land", style.GREEN),
    "forcing": ("forcing", style.VERMILION),
    "noise": ("noise control", style.GREY),
    "yesterday": ("yesterday's heat", style.PURPLE),
}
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
    "yesterday": "the previous day's tasmax anomaly",
    "circulation": "all fields together",
}


def driver_name(driver: str) -> str:
    """Return a driver's name in running text."""
    return _DRIVERS.get(driver, (driver,))[0]


def driver_colour(driver: str) -> str:
    """Return the colour that a driver has in every figure."""
    return _DRIVERS.get(driver, (driver, style.ORANGE))[1]


def feature_label(feature: str) -> str:
    """Return an input's short name for a figure."""
    return re.sub(r"_lag(\d+)$", r", lag \1", typeset(feature.replace("co2", "CO2")))


def feature_meaning(feature: str) -> str:
    """Return what an input is, in words."""
    name, _, lag = feature.partition("_lag")
    for pattern, meaning in _FEATURES.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(meaning) + (f", {lag} days before" if lag else "")
    return feature


def typeset(text: str) -> str:
    """Return a sentence from a result file with a subscript in CO2."""
    return re.sub(r"\bCO2\b", "CO₂", text)


def capitalised(text: str) -> str:
    """Return text with its first letter in upper case, and the others as they were."""
    return text[:1].upper() + text[1:]


def quoted(names: Iterable[str]) -> str:
    """Return variants' names in a sentence, where they would otherwise read as plain words."""
    return listed(f"“{name}”" for name in names)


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


def season(months: list[int]) -> str:
    """Return ``June to August``, or the months one by one if they do not follow each other."""
    first = first_month_of_year(months)
    order = sorted((month - first) % 12 for month in months)
    names = [calendar.month_name[(first + step - 1) % 12 + 1] for step in order]
    unbroken = order[-1] - order[0] == len(order) - 1
    return f"{names[0]} to {names[-1]}" if unbroken and len(names) > 2 else listed(names)
