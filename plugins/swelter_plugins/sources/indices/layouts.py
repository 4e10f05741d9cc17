"""The text layouts in which NOAA and the Bureau of Meteorology publish climate indices."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from swelter.data.codes import HUGE
from swelter.data.messages import file_name
from swelter.data.options import TableOptions
from swelter.data.stamps import Stamps
from swelter.data.tables.columns import Column, columns_of
from swelter.data.tables.dates import parse_dates
from swelter.data.tables.numbers import parse_numbers
from swelter.data.tables.providers import Layout
from swelter.data.tables.times import dates_in_columns
from swelter.data.timing import Times
from swelter.errors import DataError

SEASONS = ("DJF", "JFM", "FMA", "MAM", "AMJ", "MJJ", "JJA", "JAS", "ASO", "SON", "OND", "NDJ")
PSL_FILES = {"pdo": "pdo.data", "soi": "soi.data"}

_GAP = r"[^\w\n]"  # what stands between the cells of a line
_NUMBER = r"\d+(?:[.,]\d+)?"
_YEAR_FIRST = r"\d{4}\b"
_PSL_YEARS = rf"^{_GAP}*(\d{{4}}){_GAP}+\d{{4}}{_GAP}*\n(?=\W*\1(?:{_GAP}+\d+){{12}})"
_CPC_TITLE = r"\b([a-z]+)[_ ]index[_ ]cdas\b"
_REGIONS = rf"^{_GAP}*(?:Ni[nñ]o ?[\d+.]+{_GAP}*)+\n(?=\W*Week\W+SST\W+SSTA\b)"

Series = Mapping[str, tuple[str, pd.Series]]
"""For each variable, what the file calls it and its cells."""


def _cells(line: str) -> list[str]:
    """Split a line of fixed widths, in which a minus sign may touch the number before it.

    The same line may have been saved again by a spreadsheet, with its separator and decimal mark.
    """
    line = re.sub(r'"([-+]?\d+),(\d+)"', r"\1.\2", line.replace("\N{MINUS SIGN}", "-"))
    if "." not in line and re.search(r"\w[\s;|]+[-+\d]", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return re.findall(r'[^\s,;|"]+', re.sub(r"(?<=\d)(?=-\d*\.|\*)", " ", line))


def _rows(text: str, path: Path, start: str, width: int, remarks: bool = False) -> pd.DataFrame:
    """Return the cells of the lines whose first matches ``start``, indexed by line number.

    With ``remarks``, a line may go on beyond its ``width`` cells.
    """
    rows = {}
    for number, line in enumerate(text.split("\n"), 1):
        cells = _cells(line)
        if not cells or not re.match(start, cells[0], re.IGNORECASE):
            continue
        if len(cells) < width or (len(cells) > width and not remarks):
            raise DataError(
                f"{file_name(path)}, line {number}: there are {len(cells)} cells, where the "
                f"provider's layout has {width}.",
                "Download the file again.",
            )
        rows[number] = cells[:width]
    if not rows:
        raise DataError(f"{file_name(path)} has no rows of values.", "Download it again.")
    return pd.DataFrame.from_dict(rows, orient="index", dtype=str)


def _columns(
    series: Series,
    stamps: Stamps,
    path: Path,
    options: TableOptions,
    codes: tuple[str, ...] = (),
    units: str | None = None,
) -> Iterator[Column]:
    """Yield each series, without the times at which it has the provider's code for no value."""
    for name, (title, cells) in series.items():
        origin = f"{title} in {file_name(path)}"
        values = parse_numbers(cells, ".", (*codes, *options.missing), origin)
        known = np.abs(values) < HUGE
        if not known.any():
            raise DataError(f"{origin} has no values.", "Download it again.")
        times, lines = Times(stamps[known]), cells.index.to_numpy()[known]
        yield Column(name, title, path, units, times, lines, values[known].copy)


def _name_of_lone_series(usual: str | None, options: TableOptions) -> str:
    """Name a series that its file does not name: by the one entry of `variables`, if that does."""
    unnamed = [name for name, variable in options.variables.items() if variable.name is None]
    return unnamed[0] if len(unnamed) == 1 else usual or "value"


def _psl(text: str, path: Path, options: TableOptions) -> Iterator[Column]:
    """Read the first and last year, a line for each year, the missing code, and then notes."""
    years = re.search(_PSL_YEARS, text, re.MULTILINE)
    assert years
    body = "\n" * text.count("\n", 0, years.end()) + text[years.end() :]
    code = re.search(rf'^[ \t"]*([-+]?(?!\d{{4}}\b(?<!9999)){_NUMBER}){_GAP}*$', body, re.MULTILINE)
    rows = _rows(body[: code.start() if code else None], path, _YEAR_FIRST, 13)
    values = rows.drop(columns=0).stack().droplevel(1)
    new_years = dates_in_columns(file_name(path), rows[0]).astype("datetime64[M]")
    stamps = (new_years[:, None] + np.arange(12)).ravel().astype("datetime64[s]")
    usual = next((name for name, file in PSL_FILES.items() if file == path.name), None)
    series = {_name_of_lone_series(usual, options): ("value", values)}
    return _columns(series, stamps, path, options, (code[1],) if code else ())


def _oni(text: str, path: Path, options: TableOptions) -> Iterator[Column]:
    """Read means of three months, each of which stands on its middle month."""
    rows = _rows(text, path, f"({'|'.join(SEASONS)})$", 4)
    months = rows[0].str.upper().map({name: str(n) for n, name in enumerate(SEASONS, 1)})
    stamps = dates_in_columns(file_name(path), rows[1], months)
    series = {"oni": ("ANOM", rows[3]), "oni_sst": ("TOTAL", rows[2])}
    return _columns(series, stamps, path, options, units="degC")


def _rmm(text: str, path: Path, options: TableOptions) -> Iterator[Column]:
    rows = _rows(text, path, _YEAR_FIRST, 7, remarks=True)
    titles = {"rmm1": "RMM1", "rmm2": "RMM2", "rmm_phase": "phase", "rmm_amplitude": "amplitude"}
    series = {name: (title, rows[n]) for n, (name, title) in enumerate(titles.items(), 3)}
    stamps = dates_in_columns(file_name(path), rows[0], rows[1], rows[2])
    return _columns(series, stamps, path, options, ("999",))


def _romi(text: str, path: Path, options: TableOptions) -> Iterator[Column]:
    """Read year, month, day, hour, the two principal components and their amplitude."""
    rows = _rows(text, path, _YEAR_FIRST, 7)
    titles = {"romi1": "PC1", "romi2": "PC2", "romi_amplitude": "amplitude"}
    series = {name: (title, rows[n]) for n, (name, title) in enumerate(titles.items(), 4)}
    stamps = dates_in_columns(file_name(path), rows[0], rows[1], rows[2])
    return _columns(series, stamps, path, options)


def _cpc_weekly(text: str, path: Path, options: TableOptions) -> Iterator[Column]:
    """Read each Niño region's temperature and anomaly, dated at the week's middle."""
    header = re.search(_REGIONS, text, re.IGNORECASE | re.MULTILINE)
    assert header
    regions = re.findall(r"Ni[nñ]o ?[\d+.]+", header[0], re.IGNORECASE)
    rows = _rows(text, path, r"\d", 1 + 2 * len(regions))
    series = {}
    for number, region in enumerate(regions):
        name = "nino" + re.sub(r"\D", "", region)
        series[f"{name}_sst"] = f"{region} SST", rows[1 + 2 * number]
        series[f"{name}_anomaly"] = f"{region} SSTA", rows[2 + 2 * number]
    stamps = parse_dates(rows[0], options.day_first, file_name(path))
    return _columns(series, stamps, path, options, units="degC")


def _cpc_csv(text: str, path: Path, options: TableOptions) -> Iterator[Column]:
    """Read an ordinary table, in which ``nao_index_cdas`` is ``nao``."""
    for column in columns_of(text, path, options):
        index = re.fullmatch(_CPC_TITLE, column.name, re.IGNORECASE)
        yield replace(column, name=index[1].lower()) if index else column


def _cpc_text(text: str, path: Path, options: TableOptions) -> Iterator[Column]:
    """Read year, month, day and value. Only the file's name says which index it is."""
    rows = _rows(text, path, _YEAR_FIRST, 4)
    stamps = dates_in_columns(file_name(path), rows[0], rows[1], rows[2])
    named = re.match(r"norm\.daily\.([a-z]+)\.", path.name)
    name = _name_of_lone_series(named[1] if named else None, options)
    return _columns({name: ("value", rows[3])}, stamps, path, options, ("-99",))


ONI = Layout("CPC's ONI", r"^\W*SEAS\W+YR\W+TOTAL\W+ANOM\b", _oni)
_DATE = rf"^{_GAP}*\d{{4}}(?:{_GAP}+\d\d?){{2}}"
LAYOUTS = (
    Layout("PSL's monthly index", _PSL_YEARS, _psl),
    ONI,
    Layout("BoM's RMM", r"\byear\W+month\W+day\W+RMM1\W+RMM2\W+phase\W+amplitude\b", _rmm),
    Layout("CPC's weekly SST", _REGIONS, _cpc_weekly),
    Layout("CPC's daily index", _CPC_TITLE, _cpc_csv),
    # These have no header, so any table of that many numbers would pass for one in `inspect`.
    Layout(
        "PSL's ROMI",
        rf"\A\W*{_DATE}{_GAP}+0(?:{_GAP}+{_NUMBER}){{3}}{_GAP}*$",
        _romi,
        hallmark=r"\Aromi|( +-?\d\.\d{5}){3} *$",
    ),
    Layout(
        "CPC's daily index",
        rf"\A\W*{_DATE}{_GAP}+{_NUMBER}{_GAP}*$",
        _cpc_text,
        hallmark=r"\Anorm\.daily\.",
    ),
)
