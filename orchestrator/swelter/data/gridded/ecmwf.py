"""What ECMWF's files leave unsaid: one name and unit serve for an hour, a day's mean or its sum."""

import re
from pathlib import Path

import xarray as xr

from swelter.data.formats import format_of
from swelter.data.gridded.axes import TimeAxis

OF_THE_LAST_HOUR = {"tp": "sum", "mx2t": "max", "mn2t": "min"}
"""Variables that cover the hour before their stamp in ERA5, and what makes a day of them."""

_STATISTIC = "(max|min|mean|sum)"


def daily_statistic(dataset: xr.Dataset, name: str, path: Path) -> str | None:
    """Return ``max``, ``min``, ``mean`` or ``sum``, if a file tells how a variable was reduced."""
    stated = re.search(f"time: {_STATISTIC}", str(dataset[name].attrs.get("cell_methods", "")))
    if not stated and name in ("t2m", *OF_THE_LAST_HOUR):
        # The Climate Data Store's daily statistics say it only in the history and the file's name.
        clues = f"{dataset.attrs.get('history', '')} {path.name}"
        stated = re.search(rf"(?:daily_reduce\(.*?how=|daily[-_]){_STATISTIC}", clues)
    return stated[1] if stated else None


def as_sent(dataset: xr.Dataset, name: str, path: Path) -> bool:
    """Tell whether a variable holds the model's own steps, rather than someone's sums of them."""
    packed = "scale_factor" in dataset[name].encoding
    old_layout = packed and "grib_to_netcdf" in str(dataset.attrs.get("history"))
    return old_layout or bool({"expver", "step"} & set(dataset.coords)) or format_of(path) == "GRIB"


def may_cover_one_hour(dataset: xr.Dataset, name: str, path: Path, time: TimeAxis) -> bool:
    """Tell whether a value may be an hour's amount or extreme, however far it is from the next."""
    if name not in OF_THE_LAST_HOUR:
        return False
    if statistic := daily_statistic(dataset, name, path):
        return statistic != OF_THE_LAST_HOUR[name]
    return not time.bounded and (not time.at_midnights or as_sent(dataset, name, path))
