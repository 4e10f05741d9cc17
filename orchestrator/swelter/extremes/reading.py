"""Reading the target, as one series for each site, and the covariates."""

import numpy as np
import xarray as xr
from pydantic import TypeAdapter, ValidationError

from swelter.climate.annual_cycle import origin_of
from swelter.climate.boxes import box_mean, site_cells
from swelter.climate.geometry import Area, Site
from swelter.data.reading import read_source
from swelter.data.request import DataRequest, Request
from swelter.data.sites import at_site
from swelter.errors import DataError
from swelter.extremes.study import ExtremesStudy
from swelter.study.blocks import Name

MAX_SITES = 1000
_VALUES_AT_ONCE = 10_000_000


class _Rectangle(Site):
    """A box with edges of its own, where a site's square is expected."""

    edges: Area

    @property
    def box(self) -> Area:
        return self.edges


def target_series(data: xr.Dataset, request: Request, name: str) -> xr.DataArray:
    """Return the target on ``(time, site)``, in memory.

    The sites are the one that the request names, or else all of a table's. A lone series is called
    by ``name``: the study's, so that it is one site in every variant.
    """
    array = data[request.variables[0]]
    if (spacing := array.attrs["spacing"]) not in ("daily", "yearly"):
        raise DataError(
            f"{origin_of(data)}: {array.name} is {spacing}.",
            "Give a value for each day, or each year's extreme.",
        )
    if request.site_name:
        series = _at_place(data[[array.name]], request).expand_dims(site=[request.site_name])
    elif "site" in array.dims:
        series = array.assign_coords(site=_site_names(array)).compute()
    elif array.size > array.sizes["time"]:
        raise DataError(
            f"{origin_of(data)}: {array.name} is on a grid.",
            "Name a point or a box under `sites`, as in {lat: [36, 45], lon: [-10, 25]}.",
        )
    else:
        series = covariate_series(data, request).expand_dims(site=[name])
    keys = ("units", "spacing", "origin", "source_calendar")
    attrs = {key: array.attrs[key] for key in keys if key in array.attrs}
    attrs["partial_days"] = series.attrs.get("partial_days", 0)
    return series.transpose("time", "site").reset_coords(drop=True).drop_attrs().assign_attrs(attrs)


def covariate_series(data: xr.Dataset, request: Request) -> xr.DataArray:
    """Return a request's one variable on ``(time)``, without its missing values."""
    return with_values(at_site(data, request)[request.variables[0]].reset_coords(drop=True))


def with_values(series: xr.DataArray) -> xr.DataArray:
    """Return a series without its missing values, refusing one that has nothing else."""
    if series.isnull().all():
        raise DataError(f"{origin_of(series)}: {series.name} has no values.", "Check the file.")
    return series.dropna("time")


def read_target(study: ExtremesStudy, site: str, need: DataRequest) -> xr.DataArray:
    """Read one site's series, on ``(time)``."""
    data = read_source(study.data[need.data], need.request, need.data)
    every = target_series(data, need.request, study.name)
    if site not in every.indexes["site"]:
        raise DataError(
            f"{origin_of(data)}: there is no site '{site}'.",
            "Give data that name it in `site_column`.",
        )
    return with_values(every.sel(site=site, drop=True))


def read_covariates(study: ExtremesStudy) -> dict[str, xr.DataArray]:
    """Read the global mean and any further covariates."""
    return {
        name: covariate_series(read_source(study.data[n.data], n.request, n.data), n.request)
        for name, n in study.covariate_needs().items()
    }


def _at_place(data: xr.Dataset, request: Request) -> xr.DataArray:
    """Return the mean over a site's square or a box. A large box is read some years at a time."""
    assert request.area
    assert request.site_name
    area, (variable,) = request.area, request.variables
    centre = {"lat": (area.south + area.north) / 2, "lon": (area.west + area.east) / 2 % 360}
    place = request.site or _Rectangle(**centre, edges=area)
    size = data[variable].size if "lat" in data.dims else 1
    blocks = np.array_split(np.arange(data.sizes["time"]), -(-size // _VALUES_AT_ONCE))
    periods = (data.isel(time=slice(steps[0], steps[-1] + 1)) for steps in blocks)
    parts = [box_mean(site_cells(each, place, request.site_name)[variable]) for each in periods]
    partial = sum(part.attrs["partial_days"] for part in parts)
    return xr.concat(parts, "time").assign_attrs(partial_days=partial)


def _site_names(array: xr.DataArray) -> list[str]:
    """Return a table's sites, if they can name files and models."""
    names = [str(name) for name in array.indexes["site"]]
    remedy = "Choose among them with `sites`, or rename them in the table."
    if len(names) > MAX_SITES:
        raise DataError(f"{origin_of(array)} has over {MAX_SITES} sites.", remedy)
    if len({name.casefold() for name in names}) < len(names):
        raise DataError(f"{origin_of(array)}: two sites differ only in letter case.", remedy)
    try:
        return TypeAdapter(list[Name]).validate_python(names)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise DataError(f"{origin_of(array)}: {cause}.", "Rename that site in the table.") from None
