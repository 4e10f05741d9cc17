"""Synthetic data in files, which can grow, be revised and go bad as real ones do."""

import functools
from contextlib import contextmanager

import pytest

from studies import PLACE, SMALL
from swelter.data.request import Request
from swelter.study.overlay import merge
from swelter_plugins.sources.synthetic import Synthetic

NAME = "small.here.base"
FILES = {"fields": ("g500", "psl"), "station": ("tasmax", "tas", "swvl1", "swvl2", "swvl3", "co2")}
SOURCES = {name: {"use": "gridded", "path": f"{name}.nc"} for name in FILES}
ATTRIBUTION = merge(
    SMALL,
    {
        "data": {"world": None, **SOURCES},
        "years": {"reference": "1985-2000", "train": "1985-2006"},
        "target": {"data": "station"},
        "circulation": {"data": "fields"},
        "land": {"data": "station"},
        "forcing": {"data": "station"},
        "architecture": {"use": "logistic"},
        "training": {"refits": 2},
    },
)
FORECAST = {
    "name": "weeks",
    "kind": "forecast",
    "data": {"station": SOURCES["station"]},
    "years": {"train": "1995-2006", "validation": "2007-2009", "test": "2010-2012"},
    "leads": [1, 2],
    "response": {"data": "station", "regions": ["here"]},
    "forecasters": ["damped-persistence"],
    "tuning": {"trials": 0},
}


@functools.cache
def _whole(file):
    world = Synthetic(
        years="1984-2015", domain={"lat": [42.5, 50], "lon": [-2.5, 7.5]}, sites={"here": PLACE}
    )
    return world.read(Request(variables=FILES[file]))[list(FILES[file])].compute()


def write_data(folder, until="2012-12-31", **changes):
    """Write each file up to a day, after any change to its Dataset."""
    for file in FILES:
        data = _whole(file).sel(time=slice(until)).copy(deep=True)
        (folder / f"{file}.nc").unlink(missing_ok=True)
        changes.get(file, lambda same: same)(data).to_netcdf(folder / f"{file}.nc")


@contextmanager
def working_in(folder, prefect_api=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("SWELTER_HOME", str(folder / "mlruns"))
        patch.setenv("SWELTER_WORKERS", "0")
        if prefect_api:
            patch.setenv("PREFECT_API_URL", prefect_api)
        yield folder
