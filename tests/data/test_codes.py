"""Numbers that are no measurements: codes for missing values, dry days and traces."""

import numpy as np
import pandas as pd
import pytest

from data_files import corner, days, field, hours, read_grids, read_text
from swelter.data.gridded.ecmwf import is_running_total
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.extension import Source

HEAT = np.linspace(20, 36, 30)


def with_sea(name, units, values, code, **attrs):
    data = field(name, units, days(len(values)), values, **attrs)
    data[name][:, -1, -1] = code
    return data


def assert_only_the_sea_is_missing(array, values):
    np.testing.assert_allclose(corner(array), values, rtol=1e-6)
    assert array[:, -1, -1].isnull().all()
    assert array.isnull().sum() == len(values)


@pytest.mark.parametrize(
    ("name", "units", "code"),
    [("tasmax", "C", 99.9), ("pr", "mm", -3276.7), ("pr", "mm", -9.9), ("tasmax", "C", 655.35)],
)
def test_an_impossible_customary_code_is_missing(tmp_path, name, units, code):
    data = with_sea(name, units, HEAT, code).astype("float32")
    assert_only_the_sea_is_missing(read_grids(tmp_path, data)[name], HEAT)


def test_the_same_number_is_kept_where_it_is_possible(tmp_path):
    text = "date,tmax (F),pr (mm)\n2000-01-01,99.9,99.9\n2000-01-02,99,99\n"
    data = read_text(tmp_path, text)
    np.testing.assert_allclose([data.tasmax[0], data.pr[0]], [37.722, 99.9], atol=1e-3)


@pytest.mark.parametrize("code", [88.8, -888.8, 250])
def test_a_repeated_value_is_never_blamed_on_units(tmp_path, code):
    data = with_sea("tasmax", "degC", HEAT, code)
    with pytest.raises(DataError, match=r"looks like a code.*`missing`") as refusal:
        read_grids(tmp_path, data)
    assert "units" not in str(refusal.value)
    assert_only_the_sea_is_missing(read_grids(tmp_path, data, missing=code).tasmax, HEAT)


@pytest.mark.parametrize(
    "attrs", [{"valid_range": [-50.0, 50.0]}, {"valid_min": -50.0}], ids=["range", "minimum"]
)
@pytest.mark.parametrize("code", [-888.8, -55.5])
def test_values_outside_the_valid_range_are_missing(tmp_path, attrs, code):
    data = with_sea("tasmax", "degC", HEAT, code, **attrs)
    assert_only_the_sea_is_missing(read_grids(tmp_path, data).tasmax, HEAT)


def test_a_packed_valid_range_is_unpacked(tmp_path):
    packing = {"scale_factor": 0.1, "valid_range": np.array([-500, 500], "int16")}
    data = with_sea("tasmax", "degC", np.arange(200, 230), 555, **packing).astype("int16")
    assert_only_the_sea_is_missing(read_grids(tmp_path, data).tasmax, np.arange(200, 230) / 10)


@pytest.mark.parametrize(
    ("name", "units", "limits"), [("tas", "degC", [150.0, 400]), ("pr", "mm", [0.0, 25])]
)
def test_a_valid_range_left_from_other_units_takes_no_weather(tmp_path, name, units, limits):
    data = field(name, units, days(30), HEAT, valid_range=limits)
    np.testing.assert_allclose(corner(read_grids(tmp_path, data)[name]), HEAT, rtol=1e-6)


def test_nor_is_a_code_that_fills_the_whole_area(tmp_path):
    with pytest.raises(DataError, match="looks like a code"):
        read_grids(tmp_path, field("tasmax", "degC", days(9), 88.8))


def test_a_cold_places_few_warm_days_in_fahrenheit_are_no_code(tmp_path):
    with pytest.raises(DataError, match="look like degF"):
        read_grids(tmp_path, field("tasmax", "degC", days(70), [*range(66), 66, 66, 66, 67]))


def test_a_code_may_be_given_packed_or_unpacked(tmp_path):
    packed = field("tasmax", "degC", days(3), [-500, -5000, 2000], scale_factor=0.01).astype(
        "int16"
    )
    for code in (-5000, -50):
        found = corner(read_grids(tmp_path, packed, missing=code).tasmax)
        np.testing.assert_allclose(found, [-5, np.nan, 20])


def rain_table(values, units="mm", time=None):
    time = days(len(values)) if time is None else time
    return pd.DataFrame({"time": time, f"pr ({units})": values}).to_csv(index=False)


def test_minus_one_between_wet_days_is_no_rain(tmp_path):
    rain = np.tile([-1, -1, 4.5, -1, 0, 2], 5)
    np.testing.assert_array_equal(read_text(tmp_path, rain_table(rain)).pr, rain.clip(0))


def test_minus_one_beside_dry_days_needs_to_be_explained(tmp_path):
    rain = np.r_[np.tile([0, 0, 4.5], 5), [-1] * 20]
    text = rain_table(rain)
    with pytest.raises(DataError, match=r"code.*`missing`.*`zero`"):
        read_text(tmp_path, text)
    np.testing.assert_array_equal(read_text(tmp_path, text, zero=-1).pr, rain.clip(0))
    assert read_text(tmp_path, text, missing=-1).pr.isnull().sum() == 20


def test_a_few_minus_ones_in_rain_that_is_never_zero_are_not_dry_days(tmp_path):
    rain = np.linspace(0.1, 9, 200)
    rain[20::40] = -1
    with pytest.raises(DataError, match=r"code.*`missing`.*`zero`"):
        read_text(tmp_path, rain_table(rain))


def test_one_shower_among_drizzle_is_no_running_total(tmp_path):
    rain = np.random.default_rng(0).uniform(0, 0.01, (10, 24))
    rain[3, 15] = 4
    data = read_grids(tmp_path, field("pr", "mm", hours(240, "2000-01-01 01:00"), rain.ravel()))
    np.testing.assert_allclose(corner(data.pr), rain.sum(axis=1), rtol=1e-5)


def test_zero_is_for_rain_alone_in_any_file(tmp_path):
    text = "date,tmin (C),pr (mm)\n2000-01-01,-1,--\n2000-01-02,2,-1\n"
    data = read_text(tmp_path, text, zero=["--", -1])
    assert (list(data.tasmin.values), list(data.pr.values)) == ([-1, 2], [0, 0])
    data = read_grids(tmp_path, field("pr", "mm", days(2), [-2, 3]), zero=-2)
    np.testing.assert_array_equal(corner(data.pr), [0, 3])


def test_a_trace_takes_nothing_from_a_wet_day(tmp_path):
    tenths, time = np.zeros(48), hours(48, "2000-01-01 01:00")
    tenths[[3, 4, 30, 31]], tenths[40] = -1, 126
    np.testing.assert_allclose(
        read_text(tmp_path, rain_table(tenths, "0.1 mm", time)).pr, [0, 12.6]
    )
    with pytest.raises(DataError, match="`zero`"):
        read_text(tmp_path, rain_table(tenths[24:], "mm", time[24:]))


class TestEra5LandAfterCdo:
    @staticmethod
    def made(time, history, **attrs):
        return field("tp", "m", time, 0.001, **attrs).assign_attrs(history=f"cdo {history} a b")

    @pytest.mark.parametrize(
        ("history", "first", "running"),
        [
            ("selhour,0", "2000-01-02", True),
            ("shifttime,-1sec -selhour,0", "2000-01-01 23:59:59", True),
            ("shifttime,-1day -selhour,0", "2000-01-01", False),
        ],
    )
    def test_midnights_are_totals_unless_they_were_moved(self, tmp_path, history, first, running):
        data = self.made(days(3, first), history)
        data.to_netcdf(tmp_path / "a.nc")
        assert is_running_total(data, tmp_path / "a.nc") is running
        variables = {"pr": {"name": "tp", "running_total": running}}
        assert list(read_grids(tmp_path, data, variables=variables).indexes["time"]) == list(
            days(3)
        )

    def test_a_sum_of_the_running_total_is_refused(self, tmp_path):
        summed = self.made(days(3), "daysum -shifttime,-1hour", cell_methods="time: sum")
        with pytest.raises(DataError, match="counts the same rain many times"):
            is_running_total(summed, tmp_path / "a.nc")
        summed.attrs["history"] += " -deltat"
        assert not is_running_total(summed, tmp_path / "a.nc")


def test_a_total_that_never_starts_anew_is_refused(tmp_path):
    total = field("pr", "mm", hours(24 * 8, "2000-01-01 01:00"), np.arange(24 * 8) / 10)
    with pytest.raises(DataError, match="never does"):
        read_grids(tmp_path, total, variables={"pr": {"running_total": True}})


class TestSeriesWithoutARange:
    INDEX = np.random.default_rng(0).normal(size=400).round(2)

    @staticmethod
    def by_table(folder, values):
        text = pd.DataFrame({"date": days(len(values)), "x": values}).to_csv(index=False)
        return read_text(folder, text).x.values

    @staticmethod
    def by_grid(folder, values):
        return corner(read_grids(folder, field("x", "1", days(len(values)), values)).x)

    @staticmethod
    def by_plugin(folder, values):
        class Plain(Source):
            name = "plain"

            def read(self, request):
                return field("x", "1", days(len(values)), values).isel(latitude=0, longitude=0)

        return read_source(Plain(), Request(), "plain").x.values

    @pytest.mark.parametrize("reader", ["by_table", "by_grid", "by_plugin"])
    @pytest.mark.parametrize("code", [99.99, -99.99, -99.9, -9.9, -9.999, 999, -999, 1e36])
    def test_a_code_is_missing_in_any_reader(self, tmp_path, reader, code):
        read = getattr(self, reader)(tmp_path, np.r_[self.INDEX, code])
        np.testing.assert_allclose(read, np.r_[self.INDEX, np.nan], rtol=1e-6)

    def test_within_the_range_only_a_repeated_code_is_missing(self, tmp_path):
        heights = np.r_[self.INDEX * 123.4, -99.99, 99.9, -9]
        np.testing.assert_allclose(self.by_table(tmp_path, heights), heights, rtol=1e-6)
        for gaps in ([398, 399], list(range(0, 400, 20))):
            heights = self.INDEX * 123.4
            heights[gaps] = -99.99
            assert np.flatnonzero(np.isnan(self.by_table(tmp_path, heights))).tolist() == gaps

    def test_measurements_that_spell_a_code_are_kept(self, tmp_path):
        humidity = np.clip((85 + 12 * self.INDEX).round(), 0, 99)
        pressure = (1002 + 4 * self.INDEX).round()
        assert min((humidity == 99).sum(), (pressure == 999).sum()) > 20
        for values in (humidity, pressure):
            np.testing.assert_array_equal(self.by_table(tmp_path, values), values)
