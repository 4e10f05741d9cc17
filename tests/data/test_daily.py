import numpy as np
import pandas as pd
import pytest
import xarray as xr

from data_files import corner, days, field, hours, read_grids, read_text
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.errors import DataError
from swelter_plugins.sources.table import Table

RUNNING = {"pr": {"name": "tp", "running_total": True}}


@pytest.fixture
def rain():
    """Hourly amounts in m for four days, each stamped at the end of its hour."""
    amounts = np.random.default_rng(0).exponential(5e-4, 96)
    return pd.Series(amounts, hours(96, "2000-01-01 01:00"))


def running(rain):
    return rain.to_numpy().reshape(4, 24).cumsum(axis=1).ravel()


def daily_mm(rain):
    return rain.to_numpy().reshape(4, 24).sum(axis=1) * 1000


def test_hours_give_mean_maximum_and_minimum(tmp_path):
    series = pd.Series(np.random.default_rng(0).uniform(0, 30, 72), hours(72))
    data = read_grids(tmp_path, field("t2m", "degC", series.index, series))
    for name, statistic in {"tas": "mean", "tasmax": "max", "tasmin": "min"}.items():
        np.testing.assert_allclose(corner(data[name]), series.resample("D").agg(statistic), 1e-6)


def test_an_incomplete_day_is_missing(tmp_path):
    values = np.where(np.arange(100) == 60, np.nan, 10)
    data = read_grids(tmp_path, field("t2m", "degC", hours(100), values).drop_isel(time=38))
    for array in data.values():
        np.testing.assert_array_equal(corner(array), [10, np.nan, np.nan, 10, np.nan])


def test_four_steps_a_day_give_no_maximum(tmp_path):
    assert list(read_grids(tmp_path, field("t2m", "K", hours(8, step=6)))) == ["tas"]


def test_midnights_rain_belongs_to_the_day_before_even_in_the_next_file(tmp_path, rain):
    source = field("tp", "m", rain.index, rain)
    data = read_grids(tmp_path, source.isel(time=slice(47)), source.isel(time=slice(47, None)))
    assert list(data.indexes["time"]) == list(days(4))
    np.testing.assert_allclose(corner(data.pr), daily_mm(rain), rtol=1e-6)


def test_a_rate_on_the_half_hour_is_averaged(tmp_path, rain):
    source = field("pr", "kg m-2 s-1", rain.index - pd.Timedelta("30min"), rain * 1000 / 3600)
    np.testing.assert_allclose(corner(read_grids(tmp_path, source).pr), daily_mm(rain), rtol=1e-6)


@pytest.mark.parametrize("kept", [slice(None), slice(23, None, 24)], ids=["hours", "midnights"])
def test_a_running_total_is_taken_at_the_next_midnight(tmp_path, rain, kept):
    source = field("tp", "m", rain.index, running(rain)).isel(time=kept)
    data = read_grids(tmp_path, source, variables=RUNNING)
    assert list(data.indexes["time"]) == list(days(4))
    np.testing.assert_allclose(corner(data.pr), daily_mm(rain), rtol=1e-6)


def test_running_totals_and_amounts_are_not_taken_for_each_other(tmp_path, rain):
    with pytest.raises(DataError, match="running_total: true"):
        read_grids(tmp_path, field("tp", "m", rain.index, running(rain)))
    with pytest.raises(DataError, match="running_total: false"):
        read_grids(tmp_path, field("tp", "m", rain.index, rain), variables=RUNNING)


def test_amounts_of_unknown_length_are_refused(tmp_path):
    source = field("tp", "m", hours(8, "2000-01-01 06:00", step=6), 0.001)
    with pytest.raises(DataError, match="State its units as a rate"):
        read_grids(tmp_path, source)
    data = read_grids(tmp_path, source, variables={"pr": {"units": "m/6h"}})
    np.testing.assert_allclose(corner(data.pr), [4, 4])


def test_rain_of_some_hours_is_refused(tmp_path, rain):
    afternoons = rain[rain.index.hour >= 12]
    with pytest.raises(DataError, match="only part of each day"):
        read_grids(tmp_path, field("tp", "m", afternoons.index, afternoons))


def test_bounds_say_which_day_a_stamp_ends(tmp_path):
    source = field("tas", "degC", days(2, "2000-01-02"), [1, 2])
    source["time_bnds"] = ("time", "bnds"), np.stack([days(2), days(2, "2000-01-02")], axis=1)
    source.time.attrs["bounds"] = "time_bnds"
    source.time.encoding["units"] = "days since 2000-01-01"
    assert list(read_grids(tmp_path, source).indexes["time"]) == list(days(2))


@pytest.mark.parametrize(
    ("calendar", "named", "count"),
    [("365_day", "noleap", 730), ("360_day", "360_day", 717), ("all_leap", "standard", 731)],
)
def test_model_dates_keep_their_month_and_day(tmp_path, calendar, named, count):
    time = xr.date_range("2000-01-01 12:00", "2002-01-01", calendar=calendar, use_cftime=True)
    stamp = read_grids(tmp_path, field("stamp", "1", time, time.month * 100 + time.day)).stamp
    assert (stamp.attrs["source_calendar"], len(stamp)) == (named, count)
    np.testing.assert_array_equal(corner(stamp), stamp.time.dt.month * 100 + stamp.time.dt.day)


def test_years_beyond_the_reach_of_dates_are_refused(tmp_path):
    time = xr.date_range("0001-01-01", periods=3, calendar="noleap", use_cftime=True)
    with pytest.raises(DataError, match="reach only from 1678"):
        read_grids(tmp_path, field("tas", "K", time))


@pytest.mark.parametrize(("step", "word"), [("MS", "monthly"), ("7D", "weekly"), ("5D", "5-daily")])
def test_coarser_data_are_refused_even_beside_daily_data(tmp_path, step, word):
    coarse = field("t2m", "K", pd.date_range("2000", periods=24, freq=step))
    with pytest.raises(DataError, match=f"tas is {word}"):
        read_grids(tmp_path, coarse, field("msl", "Pa", days(800), 101_000))


def test_an_hourly_table_becomes_days_too(tmp_path, rain):
    rows = "".join(f"{time:%d.%m.%Y};{time:%H:%M};{value * 1000}\n" for time, value in rain.items())
    data = read_text(tmp_path, "Date;Time;Precipitation (mm)\n" + rows, "pr", day_first=True)
    np.testing.assert_allclose(data.pr, daily_mm(rain), rtol=1e-6)


def test_a_gauge_that_changes_its_step_loses_no_rain_unnoticed(tmp_path, rain):
    finer = pd.Series(0.05, pd.date_range("2000-01-05 00:10", periods=144, freq="10min"))
    rows = "".join(f"{time},{value}\n" for time, value in pd.concat([rain, finer]).items())
    with pytest.raises(DataError, match="mostly hourly, but has other steps on 2000-01-05"):
        read_text(tmp_path, "time,pr (mm)\n" + rows, "pr")


def test_tables_of_amounts_and_of_rates_are_not_joined(tmp_path):
    for year, units in {"2000": "mm", "2001": "mm/h"}.items():
        rows = "".join(f"{time},{time.hour % 2}\n" for time in hours(48, year))
        (tmp_path / f"{year}.csv").write_text(f"time,pr ({units})\n{rows}")
    with pytest.raises(DataError, match=r"2000\.csv \(mm\) and .* \(mm/h\) do not measure alike"):
        read_source(Table(path=tmp_path / "*.csv"), Request(), "gauge")


class TestEra5:
    @staticmethod
    def reduced(dataset, how):
        return dataset.assign_attrs(history=f"temporal.daily_reduce(x, how={how}, **{{}})")

    @pytest.fixture(params=["daily mean", "cdo daymean", "noon", "midnight as sent"])
    def of_one_hour(self, request):
        """Make a file with one value a day that is not the whole day's."""

        def make(name, units, value):
            source = field(name, units, days(3), value)
            return {
                "daily mean": self.reduced(source, "mean"),
                "cdo daymean": field(name, units, days(3), value, cell_methods="time: mean"),
                "noon": field(name, units, days(3, "2000-01-01 12:00"), value),
                "midnight as sent": source.assign_coords(expver="0001"),
            }[request.param]

        return make

    def test_an_hours_rain_is_not_taken_for_the_days(self, tmp_path, of_one_hour):
        source = of_one_hour("tp", "m", 0.001)
        with pytest.raises(DataError, match=r"covers one hour.*`m/h` or `m/24h`"):
            read_grids(tmp_path, source)
        for units, total in {"m/h": 24, "m/24h": 1}.items():
            data = read_grids(tmp_path, source, variables={"pr": {"units": units}})
            np.testing.assert_allclose(data.pr, total, rtol=1e-6)

    def test_an_hours_maximum_is_not_taken_for_the_days(self, tmp_path, of_one_hour):
        with pytest.raises(DataError, match="extreme of one hour"):
            read_grids(tmp_path, of_one_hour("mx2t", "K", 290))

    def test_nor_is_that_of_every_sixth_hour(self, tmp_path):
        with pytest.raises(DataError, match=r"6-hourly.*extreme of one hour"):
            read_grids(tmp_path, field("mx2t", "K", hours(8, step=6)))

    @pytest.mark.parametrize(
        ("word", "units", "how", "name"),
        [
            ("tp", "mm", "sum", "pr"),
            ("mx2t", "degC", "max", "tasmax"),
            ("t2m", "degC", "max", "tasmax"),
            ("t2m", "degC", "mean", "tas"),
        ],
    )
    def test_the_stores_daily_statistics_are_read(self, tmp_path, word, units, how, name):
        data = read_grids(tmp_path, self.reduced(field(word, units, days(3), 7), how))
        assert {key: float(array.mean()) for key, array in data.items()} == {name: 7}
