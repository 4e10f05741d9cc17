"""Answering a request from the synthetic climate."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from swelter.data.request import Request
from swelter.errors import DataError
from swelter_plugins.sources.synthetic import atmosphere, forcing, surface
from swelter_plugins.sources.synthetic.processes import Simulation
from swelter_plugins.sources.synthetic.settings import World

SITE_UNITS = {
    **dict.fromkeys(("tasmax", "tasmin", "tas"), "degC"),
    "pr": "mm/day",
    **dict.fromkeys(("swvl1", "swvl2", "swvl3"), "m3 m-3"),
}
SERIES = {
    "co2": (forcing.co2, "ppm"),
    "gmst": (forcing.gmst, "degC"),
    "index": (forcing.index, "1"),
}
DRIVERS = {"g500": "circulation", "swvl1": "land", "co2": "forcing", "index": "index"}
USUAL_VARIABLES = ("g500", "psl", "ts", *SITE_UNITS, *SERIES)
MAX_EAGER_VALUES = 20_000_000


def generate(world: World, request: Request) -> xr.Dataset:
    """Return the variables asked for, over the whole years that the request touches."""
    first = max(world.years[0], request.start.year if request.start else 0)
    last = min(world.years[-1], request.end.year if request.end else 9999)
    if first > last:
        raise DataError(
            f"The synthetic climate runs from {world.years[0]} to {world.years[-1]}, and none of "
            "the years asked for is among them.",
            "Widen the source's `years`.",
        )
    simulation = Simulation(world.seed, world.years[0], last)
    starts = simulation.time.year.searchsorted(range(first, last + 2))
    days = slice(starts[0], None)
    sites = [surface.Surface(world, simulation, name) for name in world.sites]

    def at_sites(series: list[Any], **attrs: str) -> xr.DataArray:
        values = np.stack(series, axis=1)[days]
        return xr.DataArray(values, {"site": list(world.sites)}, ("time", "site"), attrs=attrs)

    data: dict[str, xr.DataArray] = {}
    for name in request.variables or USUAL_VARIABLES:
        if name in SITE_UNITS:
            data[name] = at_sites([getattr(site, name) for site in sites], units=SITE_UNITS[name])
        elif name in SERIES:
            draw, units = SERIES[name]
            data[name] = xr.DataArray(draw(simulation)[days], dims="time", attrs={"units": units})
        elif normal := atmosphere.climatology(name):
            data[name] = _gridded(atmosphere.Field(world, simulation, name, normal), starts)
        else:
            raise DataError(
                f"The synthetic climate has no variable '{name}'.",
                f"Use {', '.join(USUAL_VARIABLES)}, or any g<hPa> or t<hPa>.",
            )
    if "tasmax" in data:
        for feature, driver in DRIVERS.items():
            if any(feature in site.terms for site in sites):
                terms = [site.terms.get(feature, 0 * site.summer) for site in sites]
                data[f"truth_{feature}"] = at_sites(terms, units="K", driver=driver)
    return xr.Dataset(data, {"time": simulation.time[days]}, {"source": "synthetic"})


def _gridded(field: atmosphere.Field, starts: Sequence[int]) -> xr.DataArray:
    """Draw a field year by year; lazily if it is large."""
    years = [slice(start, stop) for start, stop in pairwise(starts)]
    cells = (len(field.lat), len(field.lon))
    values: Any
    if (starts[-1] - starts[0]) * cells[0] * cells[1] <= MAX_EAGER_VALUES:
        values = np.concatenate([field.on(year) for year in years])
    else:
        import dask.array

        draw = dask.delayed(field.on, pure=False)
        values = dask.array.concatenate(
            [
                dask.array.from_delayed(draw(year), (year.stop - year.start, *cells), np.float32)
                for year in years
            ]
        )
    coords = {"lat": field.lat, "lon": field.lon}
    return xr.DataArray(values, coords, ("time", "lat", "lon"), attrs={"units": field.normal.units})
