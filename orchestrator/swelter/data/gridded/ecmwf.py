"""Telling hourly values, daily means and daily sums apart in ECMWF's files, which share names."""

import re
from pathlib import Path

import xarray as xr

from swelter.data.formats import format_of
from swelter.data.gridded.axes import horizontal_axis
from swelter.data.gridded.time import TimeAxis, time_axis
from swelter.data.messages import file_name
from swelter.errors import DataError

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
    at_midnights = time.at_midnights and not time.closes_days
    return not time.bounded and (not at_midnights or as_sent(dataset, name, path))


def is_running_total(dataset: xr.Dataset, path: Path) -> bool:
    """Tell ERA5-Land's gridded ``tp`` from its point series, and from a user's own daily sums."""
    time = time_axis(dataset, "tp")
    if time is None or horizontal_axis(dataset["tp"], "lat") is None:
        return False
    history, statistic = str(dataset.attrs.get("history")), daily_statistic(dataset, "tp", path)
    if not time.times.once_a_day:
        return "deltat" not in history
    picked = re.search("sel(hour|time)", history)
    if statistic in ("sum", "mean") and re.search(r"\bday(sum|mean|avg)\b", history):
        if picked or re.search(r"deltat|\bsub\b", history):
            return False
        raise DataError(
            f"tp in {file_name(path)} is, by the file's history, a daily {statistic} of "
            "ERA5-Land's running total, which counts the same rain many times.",
            "Read the hourly file itself. If the totals had been made hourly amounts before, "
            "read this one with `use: gridded`.",
        )
    # A value at each midnight is the day before's total, unless someone has moved it there.
    unmoved = as_sent(dataset, "tp", path) or (picked and "shifttime" not in history)
    return statistic is None and time.at_midnights and bool(time.closes_days or unmoved)
