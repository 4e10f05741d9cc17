import dask
import numpy as np
import pytest
import xarray as xr

from made_climate import field
from swelter.climate import grids
from swelter.climate.geometry import Area
from swelter.climate.grids import on_grid
from swelter.errors import DataError

PAPER = Area(lat=(14, 71), lon=(-54, 70))


def smooth(lat, lon):
    return np.sin(np.radians(lat)) + np.cos(np.radians(lon)) + np.sin(np.radians(lon))


def noise(lat, lon):
    return np.random.default_rng(0).normal(size=(lat + lon).shape)


def globe(step, first_lon=0, function=smooth):
    """Return a grid as ERA5 and NCEP lay it out: north to south."""
    return field(function, np.arange(90, -90.1, -step), first_lon + np.arange(0, 360, step))


@pytest.mark.parametrize("step", [0.25, 1, 2.5])
@pytest.mark.parametrize("first_lon", [0, -180])
def test_faults_12_and_13_the_papers_domain_is_whole_and_ascending(step, first_lon):
    result = on_grid(globe(step, first_lon), PAPER, 1)
    expected = field(smooth, np.arange(14, 72), np.arange(-54, 71))
    assert result["z"].shape == (2, 58, 125)
    xr.testing.assert_allclose(result, expected, atol=1e-3)
    assert (result.attrs, result["z"].attrs) == (expected.attrs, {"units": "m"})


@pytest.mark.parametrize("lon", [(-54, 70), (306, 70), (175, -120), (175, 240), (-180, 180)])
@pytest.mark.parametrize("first_lon", [0, -180])
def test_fault_12_a_cut_keeps_both_sides_of_any_seam(first_lon, lon):
    domain = Area(lat=(14, 71), lon=lon)
    result = on_grid(globe(1, first_lon), domain, None)
    expected = field(smooth, np.arange(14, 72), np.arange(domain.west, domain.east + 1)[:360])
    xr.testing.assert_allclose(result, expected)


@pytest.mark.parametrize("resolution", [None, 1, 5])
@pytest.mark.parametrize(
    "lon", [np.arange(0, 71), np.r_[-60:-20, 0:80]], ids=["the west is missing", "a hole"]
)
def test_fault_12_a_domain_that_the_data_do_not_fill_is_refused(lon, resolution):
    with pytest.raises(DataError, match=r"grid\.nc: the data span lat 10 to 79.* lon -54 to 70"):
        on_grid(field(smooth, np.arange(10, 80), lon), PAPER, resolution)


@pytest.mark.parametrize("lat", [(-40, -30), (20.5, 21.5)], ids=["outside", "between the cells"])
def test_fault_13_an_empty_selection_is_refused(lat):
    data = field(smooth, np.arange(70, 10, -2.5), np.arange(0, 20, 2.5))
    with pytest.raises(DataError, match="do not fill the domain"):
        on_grid(data, Area(lat=lat, lon=(0, 10)), None)


def test_a_file_cut_to_the_domain_by_its_provider_fills_it():
    data = field(smooth, np.arange(15, 71, 2.5), np.arange(-52.5, 71, 2.5))
    xr.testing.assert_equal(on_grid(data, PAPER, None), data)


def test_without_a_domain_a_grid_split_by_its_convention_is_joined():
    result = on_grid(field(smooth, [42, 41, 40], [0, 1, 2, 358, 359]), None, None)
    xr.testing.assert_allclose(result, field(smooth, [40, 41, 42], np.arange(-2, 3)))


def test_a_global_file_with_both_0_and_360_counts_that_column_once():
    data = field(smooth, [0, 1], np.arange(0, 361, 1))
    assert on_grid(data, None, None).sizes["lon"] == 360


def test_coarsening_is_xarrays_area_weighted_block_mean():
    data = field(noise, np.arange(60.25, 80, 0.5), np.arange(0.25, 20, 0.5))
    area = np.cos(np.radians(data["lat"])) * xr.ones_like(data["z"])
    expected = (data * area).coarsen(lat=4, lon=4).sum() / area.coarsen(lat=4, lon=4).sum()
    xr.testing.assert_allclose(on_grid(data, Area(lat=(61, 79), lon=(1, 19)), 2), expected)


def test_coarsening_by_an_uneven_ratio_conserves_the_global_mean():
    data = field(noise, np.arange(-89.25, 90, 1.5), np.arange(0, 360, 1.5))
    result = on_grid(data, Area(lat=(-88, 88), lon=(-180, 180)), 4)
    before, after = (d["z"].weighted(np.cos(np.radians(d["lat"]))).mean() for d in (data, result))
    assert float(after) == pytest.approx(float(before), abs=1e-12)


def test_refining_is_scipys_bilinear_interpolation_on_an_uneven_grid():
    lat = 30 + np.cumsum(np.linspace(2, 3, 9))
    data = field(noise, lat, np.arange(-10, 11, 2.5))
    result = on_grid(data, Area(lat=(33, 50), lon=(-10, 10)), 1)
    xr.testing.assert_allclose(result, data.interp(lat=result["lat"], lon=result["lon"]))


@pytest.mark.parametrize("resolution", [0.5, 3])
def test_missing_cells_neither_spread_nor_count_as_zero(resolution):
    data = field(lambda y, x: np.where(x < 9, 7.0, np.nan), np.arange(19), np.arange(19))
    data["z"][1] = 7.0
    result = on_grid(data, None, resolution)["z"]
    np.testing.assert_allclose(result[0].sel(lon=slice(8.5)), 7)
    assert result[0].sel(lon=slice(9, None)).isnull().all()
    np.testing.assert_allclose(result[1], 7)


def test_lazy_data_stay_lazy_in_small_blocks_and_give_the_same_numbers(monkeypatch):
    data = field(noise, np.arange(0, 20, 0.5), np.arange(0, 20, 0.5), days=40).astype("float32")
    data["co2"] = ("time", np.arange(40.0))
    eager = on_grid(data, None, 2)
    monkeypatch.setattr(grids, "BLOCK_BYTES", 4 * data["z"][0].nbytes)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = on_grid(data.chunk(lat=7), None, 2)
    assert max(lazy["z"].chunksizes["time"]) == 4
    assert not eager.chunks
    assert eager["z"].dtype == "float32"
    xr.testing.assert_identical(lazy.compute(), eager)


def test_an_absurd_resolution_is_refused_before_any_work():
    with pytest.raises(DataError, match="coarser `resolution`"):
        on_grid(globe(2.5), PAPER, 1e-6)


def test_a_table_is_not_a_field():
    with pytest.raises(DataError, match="no lat-lon grid"):
        on_grid(globe(2.5).isel(lat=0, lon=0), PAPER, None)
