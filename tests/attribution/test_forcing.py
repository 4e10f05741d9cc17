import numpy as np
import pandas as pd
import pytest
import xarray as xr

from swelter.attribution.samples.forcing import season_means
from swelter.errors import DataError

SUMMER = (6, 7, 8)


def record(first, last):
    """Rises by 2 ppm a year, and by 1 a month within each year."""
    time = pd.date_range(first, last, freq="MS", name="time")
    return xr.DataArray(np.asarray(300.0 + 2 * (time.year - 1960) + time.month), [time], name="co2")


def test_seasons_before_and_after_the_record():
    means, notes = season_means(record("1960-03", "1980-06"), [1955, 1960, 1979, 1980], SUMMER)
    assert means.tolist() == pytest.approx([297, 307, 345, 347])
    assert "1955 was extrapolated" in notes[0]
    assert "1980" in notes[1]


def test_a_season_across_new_year_counts_to_its_end():
    means, _ = season_means(record("1960-01", "1970-12"), [1965], (12, 1, 2))
    assert means[1965] == pytest.approx((320 + 311 + 312) / 3)


def test_a_hole_is_not_filled():
    co2 = record("1960-01", "1970-12").drop_sel(time=["1965-07-01"])
    assert season_means(co2, [1964, 1965], SUMMER)[0].isna().tolist() == [False, True]


def test_a_record_that_ends_long_before_the_study_is_refused():
    with pytest.raises(DataError, match=r"last whole season of CO2 is 1970.*1972"):
        season_means(record("1960-01", "1970-12"), [1970, 1972], SUMMER)


def test_a_noisy_series_is_not_extrapolated_backwards_nor_from_its_last_two_years():
    years = pd.date_range("1960", "1979", freq="YS", name="time")
    gmst = xr.DataArray(0.02 * np.arange(20) + 0.1 * (years.year == 1978), [years], name="gmst")
    means, notes = season_means(gmst, [1959, 1960, 1980], SUMMER)
    assert means.tolist() == pytest.approx([np.nan, 0, 0.4], nan_ok=True)
    assert notes == ["gmst in 1980 is that of 1979 plus its mean yearly rise since 1970."]
