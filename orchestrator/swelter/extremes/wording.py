"""An event's numbers in words, no more exact than the record allows."""

import math

from swelter.extremes.fit import MOST_CERTAIN, Estimate, EventNumbers, Tail

QUOTABLE_YEARS = 30
"""A shorter record is fitted, but its numbers are not quoted."""
REACH = 3
"""A return period of more than so many times the record's length is quoted only as a bound."""
VIRTUALLY_IMPOSSIBLE = 100
"""The lower bound that an infinite ratio needs for these words."""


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


def degrees(value: float) -> str:
    """Return a temperature to a tenth of a degree, with its unit."""
    return f"{value:z.1f} °C".replace("-", "\N{MINUS SIGN}")


def with_interval(estimate: Estimate, *, ratio: bool) -> str:
    """Return ``36 (5 to ∞)`` for a ratio or a period, and ``+1.1 (+0.6 to +1.6)`` for degrees."""
    value, low, high = (
        rounded(each) if ratio else f"{each:+.1f}".replace("-", "\N{MINUS SIGN}")
        for each in estimate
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


def likelihood(ratio: Estimate, *, bound_only: bool = False) -> str:
    """Return how warming changed the odds, such as ``about 36 times as likely``, or nothing."""
    if ratio.low > 1:
        best, least, words = ratio.value, ratio.low, "times as likely"
    elif ratio.high < 1:
        best, least = 1 / ratio.value if ratio.value else math.inf, 1 / ratio.high
        words = "times rarer"
    else:
        return ""
    if bound_only or not best <= MOST_CERTAIN:
        return f"at least {rounded(least)} {words}"
    return f"about {rounded(best)} {words}"


def sentence(subject: str, numbers: EventNumbers, change: float, years: int, tail: Tail) -> str:
    """Return the result as one sentence.

    Parameters
    ----------
    subject
        The event, in the singular, as in ``The hottest day of 2003 at Córdoba``.
    numbers, change
        Its numbers against a climate that is ``change`` degC cooler.
    years, tail
        How many years were fitted, and which extreme.
    """
    opening = f"{subject}, at {degrees(numbers.magnitude.value)},"
    if years < QUOTABLE_YEARS:
        return (
            f"{opening} comes from a record of only {years} years, which is too short to say how "
            "rare it was or what global warming added."
        )
    period, ratio, shift = (
        numbers.return_period,
        numbers.probability_ratio,
        numbers.intensity_change,
    )
    opening = f"{opening} was {rarity(period, years)}"
    warming = f"{degrees(change)} of global warming"
    if shift.low <= 0 <= shift.high:
        such = "heat" if tail == "hot" else "cold"
        return f"{opening}; the data show no clear effect of {warming} on such {such}."
    warmer, cooler = ("hotter", "cooler") if tail == "hot" else ("milder", "colder")
    made = f"{warming} made it about {degrees(abs(shift.value))} "
    made += warmer if shift.value > 0 else cooler
    if math.isinf(ratio.value) and ratio.low >= VIRTUALLY_IMPOSSIBLE:
        return (
            f"{opening}; {made}, and without that warming it would have been virtually impossible."
        )
    odds = likelihood(ratio, bound_only=too_far(period, years))
    return f"{opening}; {made}{' and ' if odds else ''}{odds}."
