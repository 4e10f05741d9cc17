import numpy as np
import pandas as pd
import pytest
import xarray as xr
from statsmodels.nonparametric.smoothers_lowess import lowess

from made_climate import dates, season, series, temperature
from swelter.climate.annual_cycle import CALENDAR_DAYS, loess, on_dates
from swelter.climate.climatology import anomalies, fit_climatology
from swelter.errors import DataError


def wrapped_lowess(values):
    days = np.arange(3 * 365.0)
    smooth = lowess(np.tile(values, 3), days, frac=31.01 / len(days), it=0, return_sorted=False)
    return smooth[365:730]


def local_line(values, day):
    offset = (np.arange(365) - day + 182) % 365 - 182
    near = np.isfinite(values) & (abs(offset) < 15)
    weight = (1 - abs(offset[near] / 15) ** 3) ** 3
    return np.polyfit(offset[near], values[near], 1, w=np.sqrt(weight))[1]


def test_mean_and_sd_are_pandas_statistics_smoothed_by_statsmodels():
    data = temperature()
    table = data.to_series()
    raw = table.groupby(table.index.month * 100 + table.index.day).agg(["mean", "std"]).drop(229)
    fitted = fit_climatology(data)
    np.testing.assert_allclose(fitted["mean"], wrapped_lowess(raw["mean"]), atol=1e-9)
    np.testing.assert_allclose(fitted["sd"], wrapped_lowess(raw["std"]), atol=1e-9)


def test_loess_fits_each_cell_on_the_days_that_it_has():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(365, 3))
    table[rng.random(365) < 0.3, 1] = np.nan
    table[(CALENDAR_DAYS < 601) | (CALENDAR_DAYS > 831), 2] = np.nan
    for values, smooth in zip(table.T, loess(table).T, strict=True):
        days = np.flatnonzero(np.isfinite(values))
        np.testing.assert_allclose(smooth[days], [local_line(values, d) for d in days], atol=1e-9)


def test_loess_keeps_a_lone_day():
    values = np.where(np.arange(365) == 100, 7.0, np.nan)
    assert loess(values)[100] == pytest.approx(7)


def test_a_summer_only_record_has_no_bias_at_its_edges():
    data = temperature(sd=0.05)
    summer = data.sel(time=data["time.month"].isin([6, 7, 8]))
    mean = fit_climatology(summer)["mean"]
    known = mean.dropna("calendar_day")["calendar_day"]
    assert (known[0], known[-1], known.size) == (601, 831, 92)
    truth = 20 + 10 * season(summer.indexes["time"])
    np.testing.assert_allclose(on_dates(mean, summer["time"]), truth, atol=0.06)


def test_fault_7_leap_years_do_not_shift_the_days_after_february():
    data = temperature(amplitude=100, sd=0.01)
    mean = fit_climatology(data)["mean"]
    departure = data - on_dates(mean, data["time"])
    leap, common = (departure.sel(time=slice(f"{y}-03", f"{y}-12")) for y in (1964, 1965))
    np.testing.assert_allclose(leap, common, atol=0.1)  # a shift of one day would be 1.7


def test_fault_7_the_29th_of_february_takes_the_mean_of_its_neighbours():
    data = temperature()
    leap_day = (data["time.month"] == 2) & (data["time.day"] == 29)
    fitted = fit_climatology(data.where(~leap_day, 1000))
    xr.testing.assert_identical(fitted, fit_climatology(data))
    before, leap, after = on_dates(fitted["mean"], pd.date_range("2004-02-28", periods=3)).values
    assert leap == pytest.approx((before + after) / 2)


def test_a_winter_only_record_has_its_leap_day():
    data = temperature()
    winter = data.sel(time=data["time.month"].isin([12, 1, 2]))
    assert anomalies(winter, fit_climatology(winter)).notnull().all()


@pytest.mark.parametrize(("frequency", "step"), [("MS", 28), ("7D", 7)])
def test_fault_8_monthly_and_weekly_data_are_not_grouped_by_day(frequency, step):
    time = pd.date_range("1961", "1991", freq=frequency, name="time")
    with pytest.raises(DataError, match=f"station.csv: tasmax has values {step} days apart"):
        fit_climatology(series(season(time), time))


@pytest.mark.parametrize("days", [0, 365])
def test_under_two_years_are_refused(days):
    with pytest.raises(DataError, match=r"station\.csv: tasmax .* `years\.reference`"):
        fit_climatology(temperature()[:days])


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (101_325, 100), (0, 1e-9)])
def test_anomalies_are_the_same_in_any_units(offset, scale):
    data = temperature()
    expected = anomalies(data, fit_climatology(data))
    assert (expected.mean(), expected.std()) == pytest.approx((0, 1), abs=0.02)
    converted = (offset + scale * data).astype("float32")
    result = anomalies(converted, fit_climatology(converted))
    assert result.dtype == "float32"
    np.testing.assert_allclose(result, expected, atol=1e-3)


@pytest.mark.parametrize("level", [0.0, 0.05, 273.15, 1e5])
def test_a_constant_gives_zero_whatever_its_units_and_whatever_comes_later(level):
    time = dates(1961, 1991)
    rounding = 1 + 1e-7 * np.random.default_rng(0).normal(size=len(time))
    data = series(level * rounding + (time.year == 1991), time).astype("float32")
    assert (anomalies(data, fit_climatology(data.sel(time=slice("1990")))) == 0).all()


def test_a_nearly_still_season_is_not_magnified():
    data = temperature(amplitude=0) - 20
    data = data.where(~data["time.month"].isin([6, 7, 8]), data / 1000)
    assert abs(anomalies(data, fit_climatology(data)).sel(time="1970-07")).max() < 0.1


def test_cells_are_fitted_apart_and_missing_stays_missing(tmp_path):
    one, other = temperature(seed=1), temperature(seed=2)
    other = other.where(np.random.default_rng(0).random(len(other)) > 0.3)
    grid = xr.concat([one, other, one * np.nan], "lon").assign_coords(lon=[0, 1, 2])
    fit_climatology(grid).to_netcdf(tmp_path / "climatology.nc")
    result = anomalies(grid, xr.load_dataset(tmp_path / "climatology.nc"))
    assert result.dims == ("lon", "time")
    for cell, alone in enumerate([one, other]):
        np.testing.assert_allclose(result[cell], anomalies(alone, fit_climatology(alone)))
    np.testing.assert_array_equal(result.isnull(), grid.isnull())


def test_another_grid_than_the_fitted_one_is_refused():
    grid = temperature().expand_dims(lon=[0.0, 1.0])
    with pytest.raises(DataError, match="grid that was fitted"):
        anomalies(grid.assign_coords(lon=[0.5, 1.5]), fit_climatology(grid))
