"""Taking one site's data from a source, which may be a whole grid."""

import xarray as xr

from swelter.climate.annual_cycle import origin_of
from swelter.climate.boxes import site_cells
from swelter.data.reading import TRUTH
from swelter.data.request import Request
from swelter.errors import DataError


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
