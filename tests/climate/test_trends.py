import numpy as np
import pytest
import statsmodels.api as sm

from swelter.climate.trends import linear_trend

YEARS = np.arange(1950, 2025)


def test_the_trend_since_a_year_is_statsmodels_least_squares():
    counts = np.random.default_rng(0).poisson(8 + 0.1 * (YEARS - 1950)).astype(float)
    counts[[40, 55]] = np.nan
    fit = sm.OLS(counts[30:], sm.add_constant(YEARS[30:] / 10), missing="drop").fit()
    trend = linear_trend(YEARS, counts, since=1980)
    expected = (fit.params[1], *fit.conf_int()[1], fit.pvalues[1], 43)
    assert (trend.slope, trend.low, trend.high, trend.p_value, trend.years) == pytest.approx(
        expected
    )


def test_the_interval_holds_a_planted_slope_as_often_as_it_says():
    counts = np.random.default_rng(0).poisson(8 + 0.1 * (YEARS - 1950), (2000, len(YEARS)))
    trends = [linear_trend(YEARS, record) for record in counts]
    assert np.mean([t.low < 1 < t.high for t in trends]) == pytest.approx(0.95, abs=0.015)


def test_constant_counts_have_no_trend_and_two_years_give_none():
    flat = linear_trend(YEARS, np.zeros(len(YEARS)))
    assert (flat.slope, flat.p_value) == (0, 1)
    assert np.isnan(linear_trend([2000, 2001], [3, 9]).slope)
