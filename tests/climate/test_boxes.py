import numpy as np
import pytest
import xarray as xr

from made_climate import dates, field, series
from swelter.climate.boxes import box_mean, site_cells
from swelter.climate.geometry import KM_PER_DEGREE, Site
from swelter.errors import DataError

TWO_DEGREES = Site(lat=0, lon=10, box_km=2 * KM_PER_DEGREE)
LAT, LON = np.arange(-3, 4), np.arange(7, 14)


def mean_at(data, site):
    return box_mean(site_cells(data, site, "here")["z"])


def test_cells_weigh_by_their_overlap_with_the_square():
    cells = site_cells(field(np.add, LAT, LON), TWO_DEGREES, "here")
    np.testing.assert_allclose(cells["weight"], np.outer([1, 2, 1], [1, 2, 1]).ravel() / 16, 1e-3)
    assert cells["z"].dims == ("time", "cell")
    assert cells.attrs == {"origin": "grid.nc", "source_calendar": "standard", "covered": 1}
    assert cells["z"].attrs == {"units": "m", "origin": "grid.nc", "source_calendar": "standard"}


def test_the_mean_is_that_of_points_scattered_evenly_over_the_sphere():
    rng = np.random.default_rng(0)
    lat, lon = np.arange(50, 80, 2.5), np.arange(-30, 50, 2.5)
    data = field(lambda y, x: y + 5 * rng.normal(size=(y + x).shape), lat, lon)
    site = Site(lat=66.1, lon=9.3, box_km=1500)
    sines = rng.uniform(*np.sin(np.radians(site.box.lat)), 400_000)
    rows = np.rint((np.degrees(np.arcsin(sines)) - 50) / 2.5).astype(int)
    columns = np.rint((rng.uniform(*site.box.lon, 400_000) + 30) / 2.5).astype(int)
    expected = data["z"].values[0, rows, columns].mean()
    assert mean_at(data, site)[0] == pytest.approx(expected, abs=0.03)


def test_a_square_inside_one_coarse_cell_takes_its_value():
    data = field(np.add, [35, 37.5, 40], [-7.5, -5, -2.5])
    assert mean_at(data, Site(lat=37.84, lon=-4.85))[0] == pytest.approx(32.5)


@pytest.mark.parametrize("lon", [0.1, -0.1, 359.9, 179.9, -179.9])
@pytest.mark.parametrize("first", [0, -180])
def test_faults_12_and_13_a_square_on_a_seam_of_a_descending_grid_is_whole(first, lon):
    data = field(lambda y, x: y + np.sin(np.radians(x)), [52, 51, 50, 49], first + np.arange(360))
    cells = site_cells(data, Site(lat=50.5, lon=lon, box_km=200), "here")
    assert cells.attrs["covered"] == 1
    expected = 50.5 + np.sin(np.radians(lon))
    assert box_mean(cells["z"])[0] == pytest.approx(expected, abs=0.007)


def test_sea_cells_are_left_out_and_the_covered_share_is_reported():
    data = field(lambda y, x: np.where(x >= 10, x, np.nan), LAT, LON)
    cells = site_cells(data, TWO_DEGREES, "here")
    assert cells.attrs["covered"] == pytest.approx(0.75)
    assert box_mean(cells["z"])[0] == pytest.approx((2 * 10 + 11) / 3)


@pytest.mark.parametrize("how", ["sea", "absent"])
def test_under_a_quarter_is_refused(how):
    data = field(np.add, LAT, LON)
    data = data.where((data["lon"] >= 11) & (data["lat"] >= 0), drop=how == "absent")
    with pytest.raises(DataError, match=r"grid\.nc: z covers only 19% .* 'coast'"):
        site_cells(data, TWO_DEGREES, "coast")


def test_a_site_outside_the_data_is_told_their_extent():
    with pytest.raises(DataError, match=r"grid\.nc: site 'far' .* lat -3 to 3, lon 7 to 13"):
        site_cells(field(np.add, LAT, LON), Site(lat=0, lon=-10), "far")


def test_a_hole_in_the_grid_is_not_a_wide_cell():
    with pytest.raises(DataError, match="outside the data"):
        site_cells(field(np.add, LAT, [0, 1, 2, 20, 21, 22]), TWO_DEGREES, "here")


def test_a_grid_of_one_point_serves_only_the_square_that_holds_it():
    data = field(np.add, [0.2], [10.3])
    assert mean_at(data, TWO_DEGREES)[0] == pytest.approx(10.5)
    with pytest.raises(DataError, match="outside the data"):
        mean_at(data, Site(lat=2, lon=10))


def test_a_day_is_the_mean_of_the_cells_it_has_if_they_cover_a_quarter():
    data = field(lambda y, x: x, LAT, LON, days=3)
    data["z"].loc[{"time": "2000-01-02", "lon": 9}] = np.nan
    data["z"][2] = data["z"][2].where((data["lon"] == 11) & (data["lat"] == 0))
    mean = mean_at(data, TWO_DEGREES)
    np.testing.assert_allclose(mean, [10, 31 / 3, np.nan])
    assert mean.attrs["partial_days"] == 1


def test_later_data_change_neither_the_cells_nor_earlier_means():
    coast = field(lambda y, x: np.where(x >= 10, np.sin(x + y), np.nan), LAT, LON)
    changed = coast.copy(deep=True)
    changed["z"][1] = changed["z"][1].fillna(5).where(changed["lon"] < 11)
    before, after = (site_cells(data, TWO_DEGREES, "here") for data in (coast, changed))
    xr.testing.assert_equal(before.isel(time=0), after.isel(time=0))
    assert box_mean(before["z"])[0] == box_mean(after["z"])[0]


def test_a_table_is_one_cell_with_its_gaps_opened():
    table = series([1, 2], dates(2000, 2000)[[0, 2]], "z").to_dataset()
    cells = site_cells(table, Site(lat=37, lon=-5), "here")
    assert (cells["lat"].item(), cells["weight"].item(), cells.attrs["covered"]) == (37, 1, 1)
    np.testing.assert_array_equal(box_mean(cells["z"]), [1, np.nan, 2])


def test_a_table_of_sites_is_picked_by_name_even_beside_a_grid():
    data = field(np.add, LAT, LON).chunk()
    data["pr"] = xr.DataArray([[1, 2], [3, 4]], {"time": data["time"], "site": ["a", "b"]})
    for variables in (["pr"], ["pr", "z"]):
        cells = site_cells(data[variables], TWO_DEGREES, "b")
        assert not cells.chunks
        np.testing.assert_allclose(box_mean(cells["pr"]), [2, 4])
    with pytest.raises(DataError, match=r"no site 'c'.*: a, b"):
        site_cells(data, TWO_DEGREES, "c")
