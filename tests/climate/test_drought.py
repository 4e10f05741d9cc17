import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

from made_climate import dates, series, trier, weather
from swelter.climate.boxes import site_cells
from swelter.climate.distributions import DISTRIBUTIONS
from swelter.climate.drought import (
    BOUND,
    extraterrestrial_radiation,
    fit_index,
    hargreaves,
    rainfall,
    site_index,
    standardised_index,
    water_balance,
)
from swelter.climate.geometry import Site
from swelter.climate.windows import trailing_mean
from swelter.errors import DataError


def spi(pr, days=30, reference=None):
    return standardised_index(pr, fit_index(pr if reference is None else reference, days, "gamma"))


def index_of(distribution, values, sample):
    family = DISTRIBUTIONS[distribution]
    with np.errstate(invalid="ignore", divide="ignore"):
        parameters = family.fit(sample)
        del parameters["degenerate"]
        return special.ndtri(family.probability(values, **parameters))


@pytest.mark.parametrize("days", [1, 7, 30, 64, 365])
def test_windows_are_pandas_rolling_means(days):
    pr = weather(1961, 1964)["pr"][:, 0]
    pr = pr.where(np.random.default_rng(0).random(len(pr)) > 0.08)
    expected = pr.to_series().rolling(days, min_periods=int(np.ceil(0.9 * days))).mean()
    np.testing.assert_allclose(trailing_mean(pr, days), expected, atol=1e-12)


def test_fault_15_missing_rain_is_not_zero_rain():
    pr = series(2.0, dates(2000, 2000), "pr")
    pr[100:103] = pr[200:204] = np.nan
    total = trailing_mean(pr, 30) * 30
    assert total[110] == pytest.approx(60)
    assert total[203:230].isnull().all()


def test_fault_15_absent_rows_count_as_missing():
    pr = series(2.0, dates(2000, 2001), "pr")
    summers = pr.sel(time=pr["time.month"].isin([6, 7, 8]))
    known = trailing_mean(summers, 30).sel(time="2001").dropna("time")
    assert known.indexes["time"][0] == pd.Timestamp("2001-06-27")


@pytest.mark.parametrize("days", [10, 90, 365])
def test_spi_is_scipys_gamma_fit_at_any_scale(days):
    pr = weather(wet_days=0.15)["pr"][:, 0]
    totals = pr.to_series().rolling(days).sum().round(9)
    totals = totals[(totals.index.month == 12) & (totals.index.day == 31)]
    rainless = (totals == 0).mean()
    gamma = stats.gamma(*stats.gamma.fit(totals[totals > 0], floc=0))
    chance = np.where(totals == 0, rainless / 2, rainless + (1 - rainless) * gamma.cdf(totals))
    np.testing.assert_allclose(spi(pr, days).sel(time=totals.index), stats.norm.ppf(chance), 1e-5)


def test_spi_is_xclims_in_a_calendar_without_leap_years():
    """xclim groups by day of year, which is month and day only in such a calendar."""
    from xclim.compute import standardized_precipitation_index

    pr = weather()["pr"][:, 0].drop_vars(["lat", "lon", "weight"]).assign_attrs(units="mm/d")
    theirs = standardized_precipitation_index(
        pr.convert_calendar("noleap"), freq=None, window=30, method="APP", fitkwargs={"floc": 0}
    )
    noleap = pr.sel(time=pr["time"].dt.strftime("%m%d") != "0229")
    ours = spi(noleap.assign_attrs(source_calendar="noleap"))
    # In the first January, xclim has no use for a window with 90% of its days.
    alike = ours["time.month"].values > 1
    np.testing.assert_allclose(ours[alike], theirs[alike].clip(-BOUND, BOUND), atol=1e-3)


def test_fault_1_a_season_without_rain_is_ordinary_and_flagged():
    pr = rainfall(weather())
    pr = pr.where(~pr["time.month"].isin([6, 7, 8]), 0)
    index = site_index(pr, fit_index(pr, 30, "gamma"))
    assert (index.sel(time=index["time.month"] == 8) == 0).all()
    assert index[30:].notnull().all()
    assert "too few distinct totals" in index.attrs["note"]


def test_fault_1_a_single_wet_year_still_orders_the_totals():
    index = index_of("gamma", np.array([0, 2, 5, 20.0]), np.r_[np.zeros(29), 5])
    assert np.isfinite(index).all()
    assert (np.diff(index) > 0).all()


@pytest.mark.parametrize("crumbs", [0, 1e-4, -1e-4])
def test_fault_2_a_rainless_window_gets_the_middle_of_its_mass(crumbs):
    totals = np.r_[np.full(22, crumbs), np.linspace(1, 30, 8)]
    assert index_of("gamma", crumbs, totals) == pytest.approx(stats.norm.ppf(22 / 30 / 2))


def test_fault_3_far_tails_are_bounded_and_counted():
    reference = rainfall(weather())
    later = rainfall(weather(1991, 1991))[:120]
    later[:60], later[60:] = 0, 500
    index = site_index(later, fit_index(reference, 30, "gamma"))
    assert (index[59], index[-1]) == (-BOUND, BOUND)
    assert index.attrs["note"].startswith("94 of 94 values")


@pytest.mark.parametrize("distribution", ["pearson3", "log-logistic"])
def test_fault_4_a_deeply_negative_balance_is_standardised_like_any_other(distribution):
    balance = water_balance(weather())
    ordinary, arid = (
        standardised_index(b, fit_index(b, 30, distribution)) for b in (balance, balance - 100)
    )
    assert (ordinary.mean(), ordinary.std()) == pytest.approx((0, 1), abs=0.04)
    np.testing.assert_allclose(arid, ordinary, atol=1e-4)


@pytest.mark.parametrize("distribution", ["pearson3", "log-logistic"])
@pytest.mark.parametrize("sign", [1, -1])
def test_fault_4_values_beyond_the_support_stay_finite(distribution, sign):
    balance = sign * water_balance(weather())
    fitted = fit_index(balance, 30, distribution)
    for shift in (-1000, 1000):
        assert (standardised_index(balance + shift, fitted)[30:] == np.sign(shift) * BOUND).all()


@pytest.mark.parametrize("skew", [-2.5, -0.5, 0, 1e-4, 1, 3])
def test_pearson3_recovers_scipys_distribution_of_either_skew(skew):
    chances = (np.arange(20_000) + 0.5) / 20_000
    sample = stats.pearson3(skew, loc=-80, scale=25).ppf(chances)
    index = index_of("pearson3", sample[4000:-4000], sample)
    np.testing.assert_allclose(index, stats.norm.ppf(chances[4000:-4000]), atol=0.01)


@pytest.mark.parametrize("truth", [stats.fisk(6, -200, 90), stats.logistic(-50, 20)])
def test_the_log_logistic_recovers_scipys_distribution(truth):
    chances = (np.arange(20_000) + 0.5) / 20_000
    index = index_of("log-logistic", truth.ppf(chances[200:-200]), truth.ppf(chances))
    np.testing.assert_allclose(index, stats.norm.ppf(chances[200:-200]), atol=0.01)


@pytest.mark.parametrize("distribution", ["pearson3", "log-logistic"])
def test_a_constant_balance_is_ordinary(distribution):
    assert index_of(distribution, -3.3, np.full(30, -3.3)) == pytest.approx(0, abs=1e-6)


def test_too_short_a_reference_is_refused():
    with pytest.raises(DataError, match=r"station\.csv: a drought index needs 5 reference years"):
        fit_index(rainfall(weather(1961, 1964)), 30, "gamma")


def test_radiation_matches_the_worked_example_of_fao_56():
    time = xr.DataArray(pd.to_datetime(["2001-09-03"]), dims="time")
    assert extraterrestrial_radiation(time, xr.DataArray(-20)) == pytest.approx(32.2, abs=0.05)


def test_hargreaves_is_xclims():
    """xclim has a finer model of the orbit than FAO 56, which tells most in autumn."""
    from xclim.compute.converters import potential_evapotranspiration

    cells = weather(1961, 1961)
    cells["lat"].attrs["units"] = "degrees_north"
    high, low = (cells[name].assign_attrs(units="degC") for name in ("tasmax", "tasmin"))
    theirs = potential_evapotranspiration(low, high, lat=cells["lat"], method="HG85") * 86400
    ours = hargreaves(high, low)
    np.testing.assert_allclose(ours, theirs.transpose("time", "cell"), rtol=0.05)
    np.testing.assert_allclose(ours.sum(), theirs.sum(), rtol=0.01)


@pytest.mark.parametrize("lat", [70, 90, -80])
def test_fault_5_hargreaves_is_finite_in_polar_day_and_night(lat):
    cells = weather(1961, 1961, lat=lat)
    demand = hargreaves(cells["tasmax"], cells["tasmin"])
    assert (demand >= 0).all()
    assert demand.min() == 0
    assert demand.max() > 1


def test_hargreaves_is_zero_in_deep_cold_or_without_a_range_and_missing_stays_missing():
    days = weather(1961, 1961)["tasmax"][:3]
    high, low = days.copy(data=[[-30], [10], [10]]), days.copy(data=[[-40], [11], [np.nan]])
    np.testing.assert_array_equal(hargreaves(high, low)[:, 0], [0, 0, np.nan])


@pytest.fixture
def wichita(real_data):
    table = pd.read_csv(real_data / "reference/wichita_monthly_with_R_SPEI_results.csv")
    return table.set_index(pd.to_datetime(table[["YEAR", "MONTH"]].assign(DAY=1)).rename("time"))


def test_hargreaves_matches_r(wichita):
    """R takes the radiation of a day in mid-month, and gives every February 28 days."""
    days = pd.date_range(wichita.index[0], wichita.index[-1] + pd.offsets.MonthEnd(), name="time")
    days = days[days.strftime("%m%d") != "0229"]
    daily = wichita.reindex(days, method="ffill").to_xarray().assign_coords(lat=37.6475)
    monthly = hargreaves(daily["TMAX"], daily["TMIN"]).to_series().resample("MS").sum()
    np.testing.assert_allclose(monthly, wichita["hargreaves_out_lat"], rtol=0.02)


@pytest.mark.parametrize("months", [1, 12])
def test_the_log_logistic_matches_rs_spei(wichita, months):
    balance = (wichita["PRCP"] - wichita["thornthwaite_out"]).rolling(months).sum()
    ours = balance.groupby(balance.index.month).transform(
        lambda month: index_of("log-logistic", month.to_numpy(), month.to_numpy())
    )
    np.testing.assert_allclose(ours, wichita[f"spei_{months}_vector"], atol=1e-6)


def test_the_gamma_is_close_to_rs_spi(wichita):
    """R fits the gamma by L-moments; here it is fitted by maximum likelihood."""
    totals = wichita["PRCP"].rolling(12).sum()
    ours = totals.groupby(totals.index.month).transform(
        lambda month: index_of("gamma", month.to_numpy(), month.to_numpy())
    )
    assert (ours - wichita["spi_12_vector"]).abs().mean() < 0.05


class TestTrier:
    """The reference values are xclim's, which groups by day of year (fault 7).

    The 30 days to 1 July 1976, a leap year, were all but rainless. By month and day they belong to
    the sample for 1 July, and widen it; by day of year they fall to 2 July. That moves the last
    value by 0.21.
    """

    LAST_DAYS = pd.to_datetime(["1976-06-30", "1987-06-20", "1964-07-20", "1997-07-01"])
    XCLIM = (-2.04, 1.51, -1.70, 2.05)

    @pytest.fixture
    def pr(self, real_data):
        return rainfall(site_cells(trier(real_data), Site(lat=49.5, lon=6.5), "trier"))

    def spi(self, pr, days, **options):
        fitted = fit_index(pr.sel(time=slice("1962", "1990")), 30, "gamma", **options)
        return site_index(pr, fitted).sel(time=days)

    def test_grouped_by_day_of_year_all_four_values_are_xclims(self, pr):
        def as_day_of_year(time):
            return time + pd.to_timedelta((time.is_leap_year & (time.month > 2)) * 1, unit="D")

        pr = pr.sel(time=pr["time.month"].isin([4, 5, 6, 7]))
        shifted = pr.assign_coords(time=as_day_of_year(pr.indexes["time"]))
        ours = self.spi(shifted, as_day_of_year(self.LAST_DAYS))
        np.testing.assert_allclose(ours, self.XCLIM, atol=0.02)

    def test_grouped_by_month_and_day_the_last_value_alone_differs(self, pr):
        ours = self.spi(pr, self.LAST_DAYS)
        np.testing.assert_allclose(ours[:3], self.XCLIM[:3], atol=0.15)
        assert ours[3] == pytest.approx(1.84, abs=0.01)  # as scipy.stats.gamma.fit gives

    def test_pooling_a_week_each_side_makes_the_grouping_immaterial(self, pr):
        np.testing.assert_allclose(self.spi(pr, self.LAST_DAYS, pool_days=7), self.XCLIM, atol=0.15)
