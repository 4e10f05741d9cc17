"""The customary codes for a missing value, and telling them from measurements."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

MISSING_MARKS = (
    *(-99999, -32768, -32767, -9999.9, -9999, -999.9, -999, -99.99, -99.9, -99),
    *(999, 999.9, 9999, 9999.9, 32766, 32767, 99999),
)
SHORT_MARKS = (
    *(-9, -9.9, -9.99, -9.999, 9.99, 9.999, 99, 99.9, 99.99, 99.999, -99.999),
    *(999.99, 9999.99, -999.99, -9999.99),
    *(limit / scale for limit in (-32768, -32767, 32767, 65535) for scale in (1, 10, 100)),
)
"""Codes that are also ordinary numbers: nines, and the limits of a short integer once scaled."""
HUGE = 9e14  # MERRA-2 fills with 1e15, CMIP with 1e20 and the NetCDF library with 1e37

MIN_GAP = 0.25
"""A code stands apart if it is beyond the other values by this share of their range."""
# A share or a sensor may saturate at these, so that they repeat.
_CEILINGS = np.array([9.99, 9.999, 99, 99.9], np.float32)


def extremes(values: NDArray[Any]) -> tuple[float, float]:
    """Return the least and the greatest value that is not NaN, or NaN if there is none."""
    if values.size == 0:
        return np.nan, np.nan
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))


def among(values: NDArray[Any], marks: Collection[float]) -> NDArray[np.bool_]:
    """Mark the numbers that are one of some codes, to within single precision."""
    matches = np.zeros(values.shape, bool)
    least, most = extremes(np.where(np.abs(values) < HUGE, values, np.nan)) if marks else (0, 0)
    for mark in marks:
        slack = 1e-6 * abs(mark)
        if least - slack <= mark <= most + slack:
            matches |= np.abs(values - np.float64(mark)) <= slack
    return matches


def without_codes(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Put NaN for the customary codes in a variable that has no known range, such as an index.

    The other values show what is possible. A code is a measurement only where it looks like one:
    it lies among them, and repeats no more than they do. So -99.99 is missing in Niño 3.4, and kept
    where it comes once in an index that runs from -400 to 400. The first axis is time.
    """
    least, most = extremes(values)
    if least <= -HUGE or most >= HUGE:
        return without_codes(np.where(np.abs(values) < HUGE, values, np.float32(np.nan)))
    marks = np.array([*MISSING_MARKS, *SHORT_MARKS], np.float32)
    marks = marks[(least <= marks) & (marks <= most)]
    if not marks.size or not (is_mark := np.isin(values, marks)).any():
        return values
    others = values[~is_mark & ~np.isnan(values)]
    # Where values hardly ever repeat from one step to the next, a code that does is no chance.
    repeated = values[1:] == values[:-1]
    rare = (repeated & ~is_mark[1:]).sum() < 0.005 * others.size
    in_runs = values[1:][repeated & is_mark[1:]] if rare else ()
    present = zip(*np.unique(values[is_mark], return_counts=True), strict=True)
    codes = [mark for mark, count in present if mark in in_runs or _is_code(mark, count, others)]
    return np.where(np.isin(values, codes), np.float32(np.nan), values)


def _is_code(mark: np.float32, count: int, others: NDArray[np.float32]) -> bool:
    low, high = extremes(others)
    if mark < -998 or not others.size or max(low - mark, mark - high) > MIN_GAP * (high - low):
        return True
    if count < 4 or mark in _CEILINGS:
        return False
    distinct, counts = np.unique(others, return_counts=True)
    place = int(np.searchsorted(distinct, mark))
    return bool(count > 3 * counts[max(place - 10, 0) : place + 10].max())
