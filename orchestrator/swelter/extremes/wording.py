"""An event's numbers in words, no more exact than the record allows."""

import math
from datetime import date

from swelter.climate.tails import Tail
from swelter.extremes.fit import MAX_LOWER_BOUND, Estimate, EventNumbers

QUOTABLE_YEARS = 30
"""A shorter record is fitted, but its numbers are not quoted."""
REACH = 3
"""A return period of more than so many times the record's length is quoted only as a bound."""
MINUS = "\N{MINUS SIGN}"
TEMPERATURES = {"degC": "°C", "degF": "°F", "K": "K"}
VIRTUALLY_IMPOSSIBLE = 100
"""The lower bound that an infinite ratio needs for these words."""
_DIRECTIONS = {
    "hot": ("hotter", "cooler"),
    "cold": ("milder", "colder"),
    "other": ("higher", "lower"),
}


def rounded(value: float) -> str:
    """Return a return period or a ratio to two significant digits, or as the sign for infinity."""
    if math.isnan(value):
        return "\N{EN DASH}"
    if value >= 1e6:
        return "\N{INFINITY}" if math.isinf(value) else "over a million"
    if 0 < value < 1e-3:
        return "under 0.001"
    short = float(f"{value:.2g}")
    return f"{short:,.0f}" if short >= 10 else f"{short:g}"


def degrees(value: float, units: str = "degC") -> str:
    """Return a temperature to a tenth of a degree with its unit, or any other to three digits."""
    text = f"{value:z.1f}" if units in TEMPERATURES else f"{float(f'{value:.3g}'):,g}"
    return f"{text.replace('-', MINUS)} {symbol(units)}".strip()


def symbol(units: str) -> str:
    """Return units as they are printed: nothing if there are none, or they are not known."""
    return "" if units in ("unknown", "1") else TEMPERATURES.get(units, units)


def dates(start: date, end: date) -> str:
    """Return a run of days, such as ``30 July to 12 August 2003``."""
    last = f"{end.day} {end:%B %Y}"
    if start == end:
        return last
    if start.year != end.year:
        return f"{start.day} {start:%B %Y} to {last}"
    return (
        f"{start.day} to {last}"
        if start.month == end.month
        else f"{start.day} {start:%B} to {last}"
    )


def with_interval(estimate: Estimate, *, ratio: bool) -> str:
    """Return ``36 (5 to ∞)`` for a ratio or a period, and ``+1.1 (+0.6 to +1.6)`` for degrees."""
    if math.isnan(estimate.low):
        return rounded(math.nan)
    value, low, high = (
        rounded(each) if ratio else f"{each:+.1f}".replace("-", MINUS) for each in estimate
    )
    return f"{value} ({low} to {high})"


def too_far(period: Estimate, years: int) -> bool:
    """Return whether an event lies too far beyond a record for its return period to be known."""
    return period.value > REACH * years


def rarity(period: Estimate, years: int) -> str:
    """Return what kind of event it was, as in ``a 1-in-20-year event``."""
    if too_far(period, years):
        bound = f"rarer than 1 in {rounded(period.low)} years"
        return f"too far beyond the {years}-year record for a number, but {bound}"
    if period.value < 2:
        return "an event that comes in most years"
    return f"a 1-in-{rounded(round(period.value))}-year event"


def likelihood(ratio: Estimate) -> str:
    """Return how warming changed the odds, such as ``about 36 times as likely``, or nothing."""
    if ratio.low > 1:
        best, least, words = ratio.value, ratio.low, "times as likely"
    elif ratio.high < 1:
        best, least = 1 / ratio.value if ratio.value else math.inf, 1 / ratio.high
        words = "times rarer"
    else:
        return ""
    quoted = f"about {rounded(best)}" if best <= MAX_LOWER_BOUND else f"at least {rounded(least)}"
    return "" if quoted.endswith(" 1") else f"{quoted} {words}"


def sentence(
    subject: str, numbers: EventNumbers, change: float, years: int, tail: Tail, units: str = "degC"
) -> str:
    """Return the result as one sentence.

    Parameters
    ----------
    subject
        The event and its value, in the singular: ``The hottest day of 2003, at 44.5 °C,``.
    numbers, change
        Its numbers against a climate that is ``change`` degC cooler.
    years, tail, units
        How many years were fitted, which extreme, and in which units.
    """
    if years < QUOTABLE_YEARS:
        return (
            f"{subject} comes from a record of only {years} years, which is too short to say how "
            "rare it was or what global warming added."
        )
    period, ratio, shift = (
        numbers.return_period,
        numbers.probability_ratio,
        numbers.intensity_change,
    )
    opening, warming = (
        f"{subject} was {rarity(period, years)}",
        f"{degrees(change)} of global warming",
    )
    if shift.low <= 0 <= shift.high:
        span = f"{degrees(shift.low, units)} to +{degrees(shift.high, units)}"
        return f"{opening}; the data cannot tell whether {warming} changed it ({span})."
    rise, fall = _DIRECTIONS[tail if units in TEMPERATURES else "other"]
    made = f"{opening}; {warming} made it about {degrees(abs(shift.value), units)} "
    made += rise if shift.value > 0 else fall
    if too_far(period, years):
        return f"{made}."
    if math.isinf(ratio.value) and ratio.low >= VIRTUALLY_IMPOSSIBLE:
        return f"{made}, and without that warming it would have been virtually impossible."
    return f"{made} and {odds}." if (odds := likelihood(ratio)) else f"{made}."
