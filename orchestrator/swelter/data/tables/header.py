"""Finding a table's header and the start of its rows, among titles, comments and metadata."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from swelter.data.tables.dates import looks_like_date, month_number

HEADER_LINES = 500
"""The header is looked for in this many lines."""

DATE_NAMES = (
    *("date", "valid time", "datetime", "date/time", "date time", "timestamp", "time", "datum"),
    *("fecha", "yyyymmdd", "day"),
)
YEAR_NAMES = ("year", "yr", "yyyy", "yy", "jahr", "año", "ano", "année")
YEAR = r"(1[6-9]|2[0-2])\d\d"
_YEAR_OR_SEASON = YEAR + r"([-/\u2013]\d\d|/\d{4})?"  # as in 1950/51

Row = list[str]


def key(name: str) -> str:
    """Return a column's name without the differences that people do not see."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def split_title(title: str) -> tuple[str, str | None]:
    """Split ``Tmax (degC)`` or ``Tmax [degC]`` into the name and the units."""
    match = re.fullmatch(r"(.+?)\s*[(\[\uff08](.+)[)\]\uff09]", title)
    # A remark in brackets may stand before them.
    return (match[1], match[2].rpartition(") (")[2]) if match else (title, None)


@dataclass(frozen=True)
class Header:
    """A line of names, and the lines of units or further names that belong to it."""

    line: int
    """Counted from 0, like `start`."""
    names: Row
    below: list[Row]
    start: int
    """The line after the header's last."""

    @property
    def titles(self) -> Row:
        """The names. Where one heads several columns, the lines below tell those apart."""
        counts, lines = Counter(self.names), zip(self.names, *self.below, strict=True)
        return [" ".join(filter(None, c)) if c[0] and counts[c[0]] > 1 else c[0] for c in lines]

    @property
    def units(self) -> Row:
        """The line below the names, or empty strings."""
        return (
            [cell.strip("()[]") for cell in self.below[0]] if self.below else [""] * len(self.names)
        )


def is_comment(row: Row) -> bool:
    """Tell whether a row starts with ``#`` or ``%``."""
    return bool(row) and row[0].startswith(("#", "%"))


def is_wordy(row: Row) -> bool:
    """Tell whether a row holds names or a comment, and no number or date."""
    cells = [cell for cell in row if cell]
    valued = (re.fullmatch(r"[-+\d.,/\u2013]*\d", cell) or looks_like_date(cell) for cell in cells)
    return bool(cells) and (is_comment(cells) or not any(valued))


def date_places(row: Row, years_alone: bool = False) -> tuple[int, ...]:
    """Return where a row holds dates or, failing those, a year beside a month or a day."""
    if is_comment(row):
        return ()
    dates = tuple(n for n, cell in enumerate(row) if looks_like_date(cell))
    years = (
        n
        for n, cell in enumerate(row)
        if re.fullmatch(_YEAR_OR_SEASON, cell)
        and (years_alone or any(map(_is_day_or_month, row[max(n - 1, 0) : n] + row[n + 1 : n + 2])))
    )
    return dates or tuple(years)[:1]


def _is_day_or_month(cell: str) -> bool:
    return (cell.isdecimal() and len(cell) <= 3) or month_number(cell) > 0


def find_header(rows: Sequence[Row], wanted: Collection[str], spaced: bool) -> Header | None:
    """Return the header of the table proper, if there is one.

    That is the first line that names a wanted column or a date above a few rows of dates. Failing
    that, it is the line of names above the most such rows, and not that of a table of metadata.
    """
    filled = [n for n, row in enumerate(rows) if any(row)]
    asked = {key(name) for name in wanted}
    candidates = [
        one for at in range(len(filled[:HEADER_LINES])) if (one := _at(rows, filled[at:], spaced))
    ]

    def is_asked(header: Header) -> bool:
        spellings = {key(word) for title in header.names for word in (title, split_title(title)[0])}
        return bool(asked & spellings)

    def first_line(header: Header) -> int:
        return next(n for n in filled if n >= header.start and not is_comment(rows[n]))

    def first_row(header: Header) -> Row:
        return rows[first_line(header)]

    def ends(header: Header, later: Header) -> bool:
        """Tell whether a later line starts another table, rather than being a note within one."""
        if later.line < first_line(header) or later.names == header.names:
            return False
        differs = date_places(first_row(later)) != date_places(first_row(header))
        return differs or is_asked(later) or _names_a_date(later.names)

    def rank(header: Header) -> tuple[int, ...]:
        end = next((later.line for later in candidates if ends(header, later)), len(rows))
        dated, named = _names_a_date(header.names), is_asked(header)
        count = sum(bool(date_places(row, dated)) for row in rows[header.start : end])
        sure = count >= 5 and (named or dated)
        grouped = header.titles != header.names
        return (
            bool(count or dated),
            *(sure and named, sure, -first_line(header) if sure else count),
            *(named, dated, len(header.names) == len(first_row(header))),
            *(grouped * sum(map(bool, header.names)), header.line),
        )

    best = max(candidates, key=rank, default=None)
    return best if best and rank(best)[0] else None


def _at(rows: Sequence[Row], filled: Sequence[int], spaced: bool) -> Header | None:
    """Return the header that starts at the first of some filled lines, if one can."""
    row = rows[filled[0]]
    if len(row) < 2 or any(map(looks_like_date, row)):
        return None
    # Stations may be named by number, so a header with a date column may hold numbers.
    if not ((dated := _names_a_date(row)) or is_wordy(row)):
        return None
    names = [title.lstrip("#% ") for title in row]
    names = names[1:] if spaced and not names[0] else names
    later = [n for n in filled[1:10] if not is_comment(rows[n])]
    below = list(takewhile(lambda n: is_wordy(rows[n]), later))
    if len(below) > 3 or len(below) == len(later):
        return None
    lines, width = [names, *(rows[n] for n in below)], len(rows[later[len(below)]])
    if any(len(line) != len(names) or _names_a_date(line) for line in lines[1:]):
        return None
    if len(names) > width == sum(map(bool, names)) and all(rows[later[len(below)]]):
        # Tabs that were doubled to align the names would put each above the wrong column.
        lines = [[cell for cell, name in zip(line, names, strict=True) if name] for line in lines]
    # Any sentence is a line of words, so it must at least fit the row that follows it.
    fits = len(lines[0]) == width
    if is_comment(row) and not ((fits or not spaced) if dated else fits and later[0] == filled[1]):
        return None
    if spaced and below and not (fits or dated):
        return None
    start = (below[-1] if below else filled[0]) + 1
    return Header(filled[0], lines[0], lines[1:], start)


def _names_a_date(row: Row) -> bool:
    names = {key(split_title(title.lstrip("#% "))[0]) for title in row}
    return not names.isdisjoint({*DATE_NAMES, *YEAR_NAMES})


def first_dated_line(rows: Sequence[Row], width: int | None = None) -> int | None:
    """Return where the first run of dated rows begins; if it can, one that has some width."""
    filled = [n for n, row in enumerate(rows) if any(row) and not is_comment(row)]
    dated = [bool(date_places(rows[n], years_alone=True)) for n in filled]
    fits = [ok and width in (None, len(rows[n])) for n, ok in zip(filled, dated, strict=True)]
    for marks in (fits, dated):
        at = next((at for at in range(len(filled)) if all(marks[at : at + 3])), None)
        if at is not None:
            while (
                at and dated[at - 1] and abs(len(rows[filled[at - 1]]) - len(rows[filled[at]])) < 3
            ):
                at -= 1
            return filled[at]
    return None
