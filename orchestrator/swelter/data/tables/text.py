"""From the text of a table to its header and cells, however it was saved."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from swelter.data.formats import GRIDDED_FORMATS, format_of, not_text
from swelter.data.tables.dates import looks_like_date
from swelter.errors import DataError

MAX_TABLE_BYTES = 512 * 2**20
MAX_COLUMNS = 2000
HEADER_LINES = 500
"""The header is looked for in this many lines."""

DATE_NAMES = ("date", "valid time", "datetime", "timestamp", "time", "datum", "fecha", "day")
YEAR_NAMES = ("year", "yr", "yyyy", "jahr", "año", "année")


@dataclass(frozen=True)
class Cells:
    """The body of a table as text, indexed by line number, with columns numbered from 0."""

    body: pd.DataFrame
    header: list[str]
    units: list[str]
    """A second line of the header, or empty strings."""
    separator: str

    def find(self, *names: str) -> int | None:
        """Return the column of the first of some names, whatever its letter case and spacing."""
        for name in names:
            for spelt in (str, key, lambda title: key(split_title(title)[0])):
                found = [n for n, title in enumerate(self.header) if spelt(title) == spelt(name)]
                if found:
                    return found[0]
        return None


def key(name: str) -> str:
    """Return a column's name without the differences that people do not see."""
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()


def split_title(title: str) -> tuple[str, str | None]:
    """Split ``Tmax (degC)`` or ``Tmax [degC]`` into the name and the units."""
    match = re.fullmatch(r"(.+?)\s*[(\[](.+)[)\]]", title)
    return (match[1], match[2]) if match else (title, None)


def read_text(path: Path) -> str:
    """Return a table's text. Only names can hold a byte that is not UTF-8; no number does."""
    kind = format_of(path)
    if kind in GRIDDED_FORMATS:
        raise DataError(f"{path} is {kind}, not a table.", "Read it with `use: gridded`.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MiB, the limit for a table.",
            "Keep only the sites and columns that you need, or save it as NetCDF.",
        )
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if kind != "text" or "\0" in text[:1000]:
        raise not_text(path)
    return text


def first_lines(text: str) -> list[str]:
    """Return the lines in which a header may stand, and some of the body."""
    lines = islice(io.StringIO(text[: 2**22]), HEADER_LINES + 50)
    return [line.rstrip("\n") for line in lines]


def read_cells(
    text: str, origin: str, header: list[str] | None = None, further_columns: bool = False
) -> Cells:
    """Find the separator and the header, and drop titles, comments and empty rows.

    A layout that is known to have no header gives its own as ``header``, and says whether the
    file may have ``further_columns``.
    """
    lines = first_lines(text)
    try:
        separator = _separator([line for line in lines if line.strip() and line[0] != "#"])
        rows = [_split(line, separator) for line in lines]
    except csv.Error as error:
        raise DataError(f"{origin} is no table ({error}).", "Save it as CSV.") from error
    start, units = _after_header(rows, origin) if header is None else (0, [])
    if header is None:
        header = [title.lstrip("# ") for title in rows[start - 1]]
        header = header[1:] if separator == " " and not header[0] else header
    else:
        start = next((n for n, row in enumerate(rows) if row and not _wordy(row)), 0)
    width = max(map(len, [header, *(row for row in rows[start:] if row and row[0][:1] != "#")]))
    if width > MAX_COLUMNS:
        raise DataError(
            f"{origin} has more than {MAX_COLUMNS} columns.",
            "Give it one row for each day and site.",
        )
    body = _body(text, start, separator, width, origin)
    beyond = (body.iloc[:, len(header) :] != "").any(axis=1) & (not further_columns)
    # Without separators to hold its place, an empty cell would move its neighbours to the left.
    if separator == " ":
        beyond |= (body[len(header) - 1] == "") & body[0].str.contains(r"^\d")
    if beyond.any():
        raise DataError(
            f"{origin}, line {beyond.idxmax()}: the cells do not match the {len(header)} of the "
            "header.",
            "Look for a missing name or value, or a decimal comma without quotes.",
        )
    body = body[(body[0] != header[0]) | (body[1] != header[1])]  # as in files joined end to end
    if units:
        body = body.iloc[1:]
    units = [*units, *[""] * len(header)][: len(header)]
    return Cells(body.iloc[:, : len(header)], header, units, separator)


def _split(line: str, separator: str) -> list[str]:
    line = line.strip().replace("\t", " ") if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _separator(lines: list[str]) -> str:
    """Return the first separator that most lines with a number in them have."""
    body = [line for line in lines if re.search(r"\d", line)][-40:]
    for separator in "\t;|,":
        if 2 * sum(len(_split(line, separator)) > 1 for line in body) > len(body):
            return separator
    return " "


def _wordy(row: list[str]) -> bool:
    """Tell whether a row holds names or a comment, and no number or date."""
    cells = [cell for cell in row if cell]
    valued = (re.fullmatch(r"[-+\d.,]*\d", cell) or looks_like_date(cell) for cell in cells)
    return bool(cells) and (cells[0].startswith("#") or not any(valued))


def _after_header(rows: list[list[str]], origin: str) -> tuple[int, list[str]]:
    """Return the number of the line after the header, and the line of units if one follows.

    The header is the first line of names that has the most dates in the few rows below it.
    """
    filled = [n for n, row in enumerate(rows) if any(row)]
    best, found = 0.0, None
    for at, number in enumerate(filled[:HEADER_LINES]):
        row = rows[number]
        # Stations may be named by number, so a header with a date column may hold numbers.
        dated = _names_a_date(row)
        if len(row) < 2 or not (dated or _wordy(row)) or any(map(looks_like_date, row)):
            continue
        below = [rows[n] for n in filled[at + 1 : at + 7] if rows[n][0][:1] != "#"]
        units = []
        if dated and below and _wordy(below[0]) and not _names_a_date(below[0]):
            units = [cell.strip("()[]") for cell in below.pop(0)]
        if not below or _wordy(below[0]) or (units and len(units) != len(row)):
            continue
        score = dated / 2 + sum(
            any(looks_like_date(cell) or (dated and re.fullmatch(r"\d{4}", cell)) for cell in cells)
            for cells in below[:5]
        )
        if score > best:
            best, found = score, (number + 1, units)
    if found is None:
        raise DataError(
            f"{origin} has no header with rows of dates below it in its first {HEADER_LINES} "
            "lines. A table needs a line of column names, among them `date` (or `year`, `month` "
            "and `day`), and then a row for each day."
        )
    return found


def _names_a_date(row: list[str]) -> bool:
    names = {key(split_title(title.lstrip("# "))[0]) for title in row}
    return not names.isdisjoint({*DATE_NAMES, *YEAR_NAMES})


def _body(text: str, start: int, separator: str, width: int, origin: str) -> pd.DataFrame:
    # The lines above the body stay, empty, so that pandas counts lines as an editor does.
    text = "\n" * start + "".join(text.split("\n", start)[start:])
    if "#" in text:
        text = re.sub(r"(?m)^[ \t]*#(?!N/A).*$", "", text)
    try:
        body = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise DataError(
            f"{origin} is not one table ({cause}).", "Look for a stray separator or quote there."
        ) from error
    body = body.fillna("").apply(lambda column: column.str.strip())
    body.index += 1
    return body[(body != "").any(axis=1)]
