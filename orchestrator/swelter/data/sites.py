"""Taking each site's data from a source, which may be a whole grid."""

from collections.abc import Sequence
from contextlib import suppress

import xarray as xr

from swelter.climate.annual_cycle import origin_of
from swelter.climate.boxes import site_cells
from swelter.data.messages import file_names, listed
from swelter.data.reading import TRUTH
from swelter.data.request import Request
from swelter.errors import DataError, StudyError
from swelter.extension import Source


def at_site(data: xr.Dataset, request: Request) -> xr.Dataset:
    """Load the cells of a request's site, or the one series of a request without a site."""
    if request.site and request.site_name:
        truth = [name for name in map(str, data) if name.startswith(TRUTH)]
        return site_cells(data[[*request.variables, *truth]], request.site, request.site_name)
    series = data[list(request.variables)]
    series = series.squeeze([d for d, size in series.sizes.items() if size == 1 and d != "time"])
    if set(series.dims) != {"time"}:
        raise DataError(
            f"{origin_of(data)}: {', '.join(request.variables)} must be one series, but is on "
            f"({', '.join(map(str, series.dims))}).",
            "Give a table with one row for each date.",
        )
    return series.compute()


def require_distinct_sites(source: Source, requests: Sequence[Request]) -> None:
    """Refuse a source that would report one series as the weather of several places."""
    local = [request for request in requests if request.site_name and not request.shared]
    names = dict.fromkeys(request.site_name for request in local)
    places = {(r.site.lat, r.site.lon) if r.site else r.area for r in local}
    if len(names) < 2 or len(places) < 2:
        return
    with suppress(DataError):  # files that cannot be read fail the cases that read them
        if not source.is_one_series(local[0]):
            return
        files = {tuple(source.files(request) or ()) for request in local}
        if len(files) == 1:  # a plugin may choose a file for each site
            raise StudyError(
                f"{file_names(files.pop())} holds one series of "
                f"{listed(local[0].variables)}, but would stand for the sites {listed(names)}.",
                "Keep the one site that it is for, or give data for each: a table with a "
                "`site_column`, or a grid.",
            )
