from datetime import date

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from data_files import days, field, read_grids
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError, PluginError
from swelter.extension import Source


def through_boundary(dataset, **request):
    class Theirs(Source):
        name = "theirs"

        def read(self, request):
            return dataset

    return read_source(Theirs(), Request(**request), "mine")


def valid(name="tas", units="degC", time=None, values=20.0):
    dataset = field(name, units, days(10) if time is None else time, values)
    return dataset.rename(latitude="lat", longitude="lon")


def test_what_was_asked_is_kept_and_labelled():
    source = valid().merge(valid("psl", "Pa", values=1e5)).merge(valid("truth_psl", None))
    data = through_boundary(source, variables=["tas"], start=date(2000, 1, 3), end=date(2000, 1, 5))
    assert list(data) == ["tas", "truth_psl"]
    assert list(data.indexes["time"]) == list(days(3, "2000-01-03"))
    assert (data.tas.dtype, data.time.dtype) == (np.float32, np.dtype("datetime64[ns]"))
    labels = {"origin": "data.mine (theirs)", "source_calendar": "standard"}
    assert all(labels.items() <= one.attrs.items() for one in (data, *data.values()))
    assert "origin" not in source.attrs | source.tas.attrs | source.truth_psl.attrs


def test_the_month_in_which_the_period_starts_is_kept():
    time = pd.date_range("2000", periods=12, freq="MS")
    source = xr.Dataset({"co2": ("time", np.full(12, 370), {"units": "ppm"})}, {"time": time})
    assert through_boundary(source, start=date(2000, 6, 15)).indexes["time"][0].month == 6


BREACHES = {
    "lat must ascend": valid().isel(lat=[1, 0]),
    "lon must ascend": valid().isel(lon=[1, 0]).chunk(),
    "no duplicate dates": valid().isel(time=[0, 1, 1]),
    "each at midnight": valid(time=days(3, "2000-01-01 12:00")),
    "units must be degC, not 'K'": valid(units="K", values=290),
    "units is missing": valid("other", None),
    "it lies on": valid().transpose("lat", "lon", "time"),
    "lat": valid().drop_vars("lat"),
    "no coordinate time": valid().rename(time="day"),
    "source_calendar is '365_day'": valid().assign_attrs(source_calendar="365_day"),
    "not a Dataset": valid().tas,
}


@pytest.mark.parametrize("fault", BREACHES)
def test_a_breach_is_blamed_on_the_plugin(fault):
    with pytest.raises(PluginError, match=f"'theirs' broke its contract.*{fault}"):
        through_boundary(BREACHES[fault])


def test_a_missing_variable_or_period_says_what_there_is():
    with pytest.raises(DataError, match=r"data\.mine .* no variable pr\. It has: tas"):
        through_boundary(valid(), variables=["pr"])
    with pytest.raises(DataError, match="runs from 2000-01-01 to 2000-01-10"):
        through_boundary(valid(), start=date(2001, 1, 1))


@pytest.mark.parametrize(
    ("name", "units", "value", "diagnosis"),
    [
        ("tasmax", "K", 25, "degC, but labelled as kelvin"),
        ("t850", "K", 5, "degC, but labelled as kelvin"),
        ("tasmax", "degC", 298, "kelvin, but labelled as degC"),
        ("tasmax", "degC", 86, "degF"),
        ("psl", "Pa", 1013, "hPa, but labelled as Pa"),
        ("psl", "hPa", 101_300, "Pa, but labelled as hPa"),
        ("g500", "m2 s-2", 5600, "height in m"),
        ("g200", "m", 116_000, "geopotential in m2 s-2, but labelled as height"),
        ("swvl1", "m3 m-3", 31, "percent"),
        ("pr", "m", 12, "mm, but labelled as m"),
        ("pr", "mm/day", 0.004, "like m or kg m-2 s-1"),
    ],
)
def test_wrong_units_are_recognised(tmp_path, name, units, value, diagnosis):
    weather = value * np.linspace(0.99, 1.01, 1000)
    with pytest.raises(DataError, match=rf"data\.grids \(part0\.nc\).*{diagnosis}.*`variables"):
        read_grids(tmp_path, field(name, units, days(1000), weather))


def test_exchanged_extremes_are_refused():
    with pytest.raises(DataError, match="tasmax is below tasmin"):
        through_boundary(valid("tasmax", values=10).merge(valid("tasmin", values=20)))
