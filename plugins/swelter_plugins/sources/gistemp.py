"""The global mean surface temperature of NASA's GISTEMP."""

import re
from collections.abc import Mapping
from typing import ClassVar

import pandas as pd
import xarray as xr

from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.source import Mirror, Whole
from swelter.data.downloads.whole import WholeFile
from swelter.data.messages import file_name, file_names
from swelter.data.request import Request
from swelter.data.sources import Meaning, TableSource
from swelter.data.tables.text import read_text
from swelter.errors import DataError
from swelter.extension import Source, hookimpl

URL = "https://data.giss.nasa.gov/gistemp/tabledata_v4"
FILE = "GLB.Ts+dSST.csv"
_HEADER = re.compile(r"^\W*Year\"?([,;\s])\W*Jan\W+Feb\W+Mar\b", re.IGNORECASE | re.MULTILINE)


class Gistemp(Whole, TableSource):
    """Monthly ``gmst`` since 1880: ``GLB.Ts+dSST.csv`` or ``.txt``, or else downloaded.

    The values are anomalies from 1951-1980. A table of years and values is read too.
    """

    name: ClassVar[str] = "gistemp"
    latency_days: ClassVar[int] = 20
    meanings: ClassVar[Mapping[str, Meaning]] = {
        word: Meaning("gmst", "degC") for word in ("gmst", "J-D", "No_Smoothing")
    }

    url: Mirror | None = None
    """A mirror of the folder that holds ``GLB.Ts+dSST.csv``."""

    def whole_files(self, request: Request) -> list[WholeFile]:
        path = folder_for("gistemp", self.url) / FILE
        # A month is added in the middle of the next, and an event's study waits for it.
        return [WholeFile("NASA GISS", f"{self.url or URL}/{FILE}", path, 13_000, every_days=7)]

    def read(self, request: Request) -> xr.Dataset:
        paths = self.files(request)
        text = read_text(paths[0])
        if not (header := _HEADER.search(text)):
            return super().read(request)
        if len(paths) > 1:
            raise DataError(
                f"{file_names(paths)}: each edition of GISTEMP revises the years before it.",
                "Name only one file.",
            )
        if re.search(r"hemi|zonal", text[: header.start()], re.IGNORECASE):
            raise DataError(
                f"{file_name(paths[0])} is not the global mean, by its title.", f"Use {FILE}."
            )
        gmst = _monthly(text, header[1], file_name(paths[0])).to_xarray()
        dataset = gmst.assign_attrs(units="degC", spacing="monthly").to_dataset(name="gmst")
        dataset.encoding["files"] = paths
        return dataset


def _monthly(text: str, separator: str, origin: str) -> pd.Series:
    """Read rows of a year and its twelve months, in which stars stand for no value."""
    values: dict[pd.Timestamp, float] = {}
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip('" ') for cell in line.split(separator.strip() or None)]
        if not (cells and re.fullmatch(r"\d{4}", cells[0])):
            continue  # titles, notes and repeated headers
        months = [cell.replace(",", ".") for cell in cells[1:13]]
        again = pd.Timestamp(int(cells[0]), 1, 1) in values
        if (
            again
            or len(months) < 12
            or not all(re.fullmatch(r"\**|-?\d*\.?\d+", m) for m in months)
        ):
            fault = f"{cells[0]} comes again" if again else "this is not a year and twelve months"
            raise DataError(f"{origin}, line {number}: {fault}.", f"Download {FILE} again.")
        for month, cell in enumerate(months, 1):
            values[pd.Timestamp(int(cells[0]), month, 1)] = float(cell.strip("*") or "nan")
    series = pd.Series(values, dtype=float).dropna().sort_index().rename_axis("time")
    if series.empty:
        raise DataError(f"{origin} has a header but no values.", f"Download {FILE} again.")
    # The text edition counts in hundredths of a degree.
    return series / 100 if (series % 1 == 0).all() else series


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Gistemp]
