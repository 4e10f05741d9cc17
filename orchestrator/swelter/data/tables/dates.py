"""Dates as people and spreadsheets write them. Day and month are never swapped silently."""

import re
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swelter.data.stamps import DAY, Stamps, dates_from, times_of_day
from swelter.errors import DataError

_MONTH_NAMES = (
    "jan|ene|jän",
    "feb|fév|fev",
    "mar|mär|mrz",
    "apr|abr|avr",
    "may|mai",
    "jun|juin",
    "jul|juil",
    "aug|ago|aoû|aou",
    "sep",
    "oct|okt",
    "nov",
    "dec|dez|dic|déc",
)
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_CLOCK = re.compile(
    r"[t ,]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|gmt)?(?:[+-][\d:]{2,5})?$"
)
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")

# Year, two numbers, seconds after midnight, whether the two may be in either order, and whether
# the year lacks its century. Where the order is known, the month is the first number.
Parts = tuple[int, int, int, int, bool, bool]
_NO_DATE: Parts = (0, 0, 0, 0, False, False)


def month_number(word: str) -> int:
    """Return the number of a month given by number or by name, or 0."""
    if re.fullmatch(r"\d{1,2}(\.0*)?", word):
        return int(float(word))
    named = (n for n, names in enumerate(_MONTH_NAMES, 1) if re.match(names, word.casefold()))
    return next(named, 0)


def looks_like_date(text: str) -> bool:
    """Tell whether a cell can be read as a date, in one order or the other."""
    year, first, second, *_ = _parts(text)
    return year < 2300 and 1 <= min(first, second) <= 12 and max(first, second) <= 31


def _parts(text: str) -> Parts:
    text = _ORDINAL.sub("", _WEEKDAY.sub("", text.casefold().strip(" '")))
    seconds = 0
    if clock := _CLOCK.search(text):
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] else int(clock[1])
        seconds, text = hour * 3600 + int(clock[2]) * 60 + int(clock[3] or 0), text[: clock.start()]
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(\.0*)?", text):
        return int(compact[1]), int(compact[2]), int(compact[3]), seconds, False, False
    tokens = _TOKEN.findall(text)
    words = [token for token in tokens if not token.isdecimal()]
    numbers = [token for token in tokens if token.isdecimal()]
    if (
        len(words) > 1
        or not 2 <= len(tokens) <= 3
        or any(len(n) in (3, 5) or len(n) > 5 for n in numbers)
    ):
        return _NO_DATE
    year_first = len(numbers[0]) == 4
    year = numbers.pop(0 if year_first else -1)
    short = len(year) < 4
    if len(tokens) == 2:  # a month; 1990.5 and Jan-90 could be too many other things
        if short or re.fullmatch(r"\d+[.,]\d+", text):
            return _NO_DATE
        return int(year), month_number((words or numbers)[0]), 1, seconds, False, False
    if words:
        return int(year), month_number(words[0]), int(numbers[0]), seconds, False, short
    return int(year), int(numbers[0]), int(numbers[1]), seconds, not year_first, short


def parse_dates(cells: pd.Series, day_first: bool | None, origin: str) -> Stamps:
    """Read a column of text, indexed by line number, as times in seconds."""
    if cells.str.fullmatch(_ISO).all():  # the usual case, which needs no loop in Python
        plain = pd.to_datetime(cells, format="ISO8601", errors="coerce")
        if plain.notna().all():
            return checked(plain.to_numpy("datetime64[s]"), cells, origin)
    codes, texts = pd.factorize(cells)
    year, first, second, seconds, either, short = np.array([_parts(t) for t in texts])[codes].T
    if short.any():
        year = _with_century(year, short, cells, origin)
    by_month = dates_from(year, first, second)
    by_day = np.where(either, dates_from(year, second, first), by_month)
    if day_first is None:
        day_first = bool(np.isnat(by_day).sum() < np.isnat(by_month).sum())
        differ = by_day != by_month
        if differ.any() and not (np.isnat(by_day).any() or np.isnat(by_month).any()):
            at = int(differ.argmax())
            raise DataError(
                f"{origin}, line {cells.index[at]}: {cells.iloc[at]!r} may be day/month or "
                "month/day, and no other date settles it.",
                "Add `day_first: true` or "
                "`day_first: false` to the source, or write dates as YYYY-MM-DD.",
            )
    stamps = at_times(checked(by_day if day_first else by_month, cells, origin), seconds)
    if (seconds > 12 * 3600).any() and len(times_of_day(np.unique(stamps))) == 1:
        _refuse_local_midnights(cells[seconds > 12 * 3600], origin)
    return stamps


def at_times(days: Stamps, seconds: NDArray[np.int64]) -> Stamps:
    """Add times of day to dates, unless there is one a day: 24:00 must not move a day's value."""
    stamps = days + seconds.astype("timedelta64[s]")
    # Counted as if 24:00 were a second earlier, on the day that is written beside it.
    written = np.unique(stamps - (seconds == DAY).astype("timedelta64[s]"))
    return days if len(times_of_day(written)) == 1 else stamps


def _refuse_local_midnights(late: pd.Series, origin: str) -> None:
    in_utc = late.str.contains(r"(?:z|utc|gmt|\+00:?00)$", case=False)
    if in_utc.any():
        raise DataError(
            f"{origin}, line {in_utc.idxmax()}: {late[in_utc.idxmax()]!r} may stand for that day, "
            "or be the next day's local midnight written in UTC.",
            "Write the dates as YYYY-MM-DD.",
        )


def _with_century(year: np.ndarray, short: np.ndarray, cells: pd.Series, origin: str) -> np.ndarray:
    """Put two-digit years in the last hundred, unless that tears the record apart."""
    now = date.today().year
    year = np.where(short, now - (now - year) % 100, year)
    jumps = np.diff(np.unique(year)).max(initial=0) > 1 and np.abs(np.diff(year)).max() >= 99
    # In 03/08/01, 03/08/02 the year comes first, and what was taken for it changes on every row.
    restless = len(year) > 2 and np.mean(np.diff(year) != 0) > 0.5
    if jumps or restless or year.max() - year.min() >= 99:
        raise DataError(
            f"{origin}: dates such as {cells.iloc[int(short.argmax())]!r} lack their century, "
            "and the year may stand first, or the record reach back over a hundred years.",
            "Write dates as YYYY-MM-DD.",
        )
    return year


def checked(stamps: Stamps, cells: pd.Series, origin: str) -> Stamps:
    """Refuse dates that do not exist, and those in which a spreadsheet swapped day and month."""
    invalid = np.isnat(stamps) | (stamps < np.datetime64("1000")) | (stamps > np.datetime64("3000"))
    if invalid.any():
        at = int(invalid.argmax())
        serial = re.fullmatch(r"\d{5}([.,]\d+)?", cells.iloc[at])
        cause = (
            "a spreadsheet's day number" if serial else "no date, or not written like the others"
        )
        raise DataError(
            f"{origin}, line {cells.index[at]}: {cells.iloc[at]!r} is {cause}.",
            "Write dates as YYYY-MM-DD.",
        )
    disorder = _disorder(stamps)
    if disorder >= 3:
        # A spreadsheet in another locale turns 2 January into 1 February, but cannot turn the 13th.
        index = pd.DatetimeIndex(stamps)
        swapped = dates_from(index.year, index.day, index.month)
        swapped = np.where(np.isnat(swapped), stamps.astype("datetime64[D]"), swapped)
        if 4 * _disorder(swapped) < disorder:
            at = int((swapped != stamps.astype("datetime64[D]")).argmax())
            raise DataError(
                f"{origin}, line {cells.index[at]}: the dates are in order only if day and month "
                f"are exchanged in those such as {cells.iloc[at]!r}. A spreadsheet does that to "
                "days 1 to 12.",
                "Export the original again with dates as YYYY-MM-DD, or check `day_first`.",
            )
    return stamps


def _disorder(stamps: Stamps) -> int:
    steps = np.diff(stamps).astype(np.int64)
    return int(min((steps < 0).sum(), (steps > 0).sum()))
