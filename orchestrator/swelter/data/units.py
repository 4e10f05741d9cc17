"""From a file's numbers to the vocabulary's. Units are converted or refused, never guessed."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np
import pint
from numpy.typing import NDArray

from swelter.data.codes import HUGE, MISSING_MARKS, SHORT_MARKS, among, extremes, without_codes
from swelter.data.vocabulary import GRAVITY, Quantity, quantity
from swelter.errors import DataError

UNKNOWN = "unknown"
"""The units of a variable outside the vocabulary whose file states none."""

# Spellings that pint lacks, or reads as something else: to it C is a coulomb, mb a millibarn.
_ALIASES = {
    r"(deg(rees?)?|\W|o)?[ _.]*(c|celsius|centigrade)(_scale)?": "degC",
    r"(deg(rees?)?|\W|o)?[ _.]*(f|fahrenheit)": "degF",
    r"(deg(rees?)?|\W|o)?[ _.]*(k|kelvins?)(_scale)?": "K",
    r"hpa|mb|mbar|millibars?": "hPa",
    r"pa|pascals?": "Pa",
    r"gpm|m|met(er|re)s?|m of water( equivalent)?": "m",
    r"mm|millimet(er|re)s?": "mm",
    r"mm ?(/ ?|per )d(ay)?|mm d(ay)?\*\*-1": "mm/day",
    r"ppmv?": "ppm",
    r"m\*\*2(/s\*\*2| s\*\*-2)": "m**2 s**-2",
    r"m\*\*3(/m\*\*3| m\*\*-3)|fraction|\(0 - 1\)|": "dimensionless",
}

# Other dimensions in which a quantity comes: its units, the factor, and whether it is an amount.
_EQUIVALENTS = {
    "m2 s-2": [("m", GRAVITY, False)],
    "mm/day": [("mm", 1.0, True), ("kg m-2", 1.0, True), ("kg m-2 day-1", 1.0, False)],
}


@dataclass(frozen=True)
class Codes:
    """What a study and a file say about numbers that are no measurements, in the file's units."""

    missing: Sequence[float] = ()
    zero: Sequence[float] = ()
    packing: tuple[float, float] = (1, 0)
    """The scale and the offset by which the file's integers were unpacked."""
    valid_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Conversion:
    """The straight line from a file's units to the vocabulary's."""

    units: str
    """The units that result."""
    scale: float = 1.0
    offset: float = 0.0
    amount: bool = False
    """Precipitation as a depth for each time step, rather than as a rate."""
    quantity: Quantity | None = None

    def __call__(self, raw: NDArray[Any], codes: Codes | None = None) -> NDArray[np.float32]:
        """Convert numbers, with NaN for the codes of missing values and 0 for those of no rain.

        A customary mark counts as missing only where it is no likely value: -999 is a fill value
        for a temperature, but a geopotential at 1000 hPa.
        """
        codes = codes or Codes()
        offset = self.offset
        if offset and self.quantity and self.quantity.may_be_anomaly:
            # An anomaly of 1 K is 1 degC. No global mean is as near to 0 K or 0 degF.
            small = np.abs(raw * self.scale) < 15
            offset = 0.0 if 2 * small.sum() > np.isfinite(raw).sum() else offset
        with np.errstate(over="ignore"):
            unchanged = self.scale == 1 and offset == 0
            values = raw if unchanged else raw * np.float64(self.scale) + offset
            values = np.asarray(values, dtype=np.float32)
        is_rain = self.quantity is not None and self.quantity.statistic == "sum"
        if is_rain and codes.zero:
            values = np.where(among(raw, codes.zero), np.float32(0), values)
        if codes.missing:
            values = np.where(among(raw, codes.missing), np.float32(np.nan), values)
        if self.quantity is None:
            values = without_codes(values)
        low, high = self.quantity.likely if self.quantity else (-998, HUGE)
        if self.quantity and codes.packing != (1, 0):
            # Any value may pack to a mark, so there it must be impossible.
            low, high = self.quantity.low, self.quantity.high
        least, most = extremes(values)
        if is_rain and least < 0:
            # Noise from packing, or a trace: too little to measure, and no rain to take away.
            values = np.where((values < 0) & (values >= low * 1.001), np.float32(0), values)
        if least < low or most > high:
            suspect = (values < low) | (values > high)
            odd, (scale, shift) = raw[suspect], codes.packing
            marks = {*MISSING_MARKS, *SHORT_MARKS, *(m * scale + shift for m in MISSING_MARKS)}
            suspect[suspect] = (np.abs(odd) >= HUGE) | among(odd, marks)
            values = np.where(suspect, np.float32(np.nan), values)
        if codes.valid_range:
            outside = (raw < codes.valid_range[0]) | (raw > codes.valid_range[1])
            if (outside := outside & ~np.isnan(values) & ~among(raw, codes.zero)).any():
                # The range outlives a conversion of units. If it has, many values are beyond it.
                few = len(np.unique(raw[outside])) <= 3
                some_inside = (~outside & ~np.isnan(values)).any()
                if not (few and some_inside):
                    outside &= ((values < low) | (values > high)) & (few or some_inside)
                values = np.where(outside, np.float32(np.nan), values)
        return values


def conversion(name: str, units: str | None, origin: str) -> Conversion:
    """Return the conversion of a variable from a file's units, or refuse, naming ``origin``."""
    known = quantity(name)
    if known is None:
        return Conversion(units or UNKNOWN)
    remedy = f"`variables: {{{name}: {{name: ..., units: {known.units}}}}}`"
    if not units:
        raise DataError(
            f"{origin} has no units, and swelter does not guess them.",
            f"State those of the file, as in {remedy}.",
        )
    choices = [(known.units, 1.0, False), *_EQUIVALENTS.get(known.units, [])]
    for target, factor, amount in choices:
        if mapping := linear_map(units, target):
            return Conversion(known.units, mapping[0] * factor, mapping[1], amount, known)
    raise DataError(
        f"{origin} is in {units!r}, which cannot be converted to {known.units} for {name} "
        f"({known.long_name}).",
        f"If the label is wrong, state the true units, as in {remedy}.",
    )


class FilePart(Protocol):
    """A variable in one file, gridded or a table."""

    @property
    def origin(self) -> str:
        """The variable and its file."""

    @property
    def units(self) -> str | None:
        """The units that the file states."""

    @property
    def running_total(self) -> bool:
        """Whether the values add up through the day."""


def require_one_measure(parts: Sequence[tuple[FilePart, Conversion]]) -> None:
    """Refuse to join files whose values, once converted, still stand for different things."""
    kinds = {(mapping.units, mapping.amount, part.running_total): part for part, mapping in parts}
    if len(kinds) > 1:
        one, other, *_ = kinds.values()
        raise DataError(
            f"{one.origin} ({one.units}) and {other.origin} ({other.units}) do not measure alike, "
            "so they cannot form one record.",
            "State their common units under `variables`, convert "
            "one of them, or leave it out of `path`.",
        )


@cache
def linear_map(units: str, target: str) -> tuple[float, float] | None:
    """Return the scale and offset from some units to others, or None if there are none."""
    (factor, source), (_, goal) = _parsed(units), _parsed(target)
    if source == goal:
        return factor, 0.0
    if (source, goal) == ("K", "degC"):
        return factor, -273.15
    # To pint, kg/kg is as dimensionless as m3/m3 or mol/mol, but a share by mass is another number.
    if re.fullmatch(r"[mk]?g\W+[mk]?g(\*\*-1)?", source):
        return None
    # pint evaluates powers, so it is given only short ones.
    if len(source) > 60 or re.search(r"\d\W*\*\*|\d{3}", source):
        return None
    try:
        zero, one = _registry().Quantity(np.array([0.0, factor]), source).to(goal).magnitude
    except Exception:  # pint's parser fails in many ways on text that names no unit
        return None
    return float(one - zero), float(zero)


def _parsed(units: str) -> tuple[float, str]:
    """Split units into a factor and pint's spelling: ``0.1 kg m-2`` is 0.1 ``kg m**-2``."""
    text = unicodedata.normalize("NFKC", units).strip().replace("\N{MINUS SIGN}", "-")
    text, factor = re.sub(r"^0,(?=\d)", "0.", text), 1.0
    if match := re.match(r"((?=[\d.]*[1-9])\d+\.?\d*(?:[eE]-?\d+)?)\s*\*?\s*(?![\d.,/])", text):
        factor, text = float(match[1]), text[match.end() :]
    if match := re.search(r"/\s*\(?([1-9]\d*)\s*h(r|ours?)?\)?$", text):
        factor, text = factor / int(match[1]), text[: match.start()] + "/hour"
    text = re.sub(r"(?<=[A-Za-z])\^?(-?\d+)", r"**\1", text.replace("Kg", "kg"))
    for pattern, spelling in _ALIASES.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return factor, spelling
    return factor, text


@cache
def _registry() -> Any:
    return pint.UnitRegistry()
