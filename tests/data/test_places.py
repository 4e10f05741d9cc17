"""Gridded files whose places are not a latitude-longitude grid: stations, and curvilinear grids."""

import numpy as np
import pytest
import xarray as xr

from data_files import days, field, read_grids
from swelter.climate.boxes import box_mean, site_cells
from swelter.climate.geometry import Area, Site
from swelter.climate.grids import on_grid
from swelter.data.request import Request
from swelter.errors import DataError

HEAT = np.array([[20.0, 30], [21, 31], [22, 32]])


class TestStations:
    @staticmethod
    def stations(dim, **others):
        data = {"tx": ((dim, "time"), HEAT.T, {"units": "degC"})}
        return xr.Dataset(data | others, {"time": days(3)})

    @pytest.mark.parametrize("named", ["by coordinate", "by role", "by bytes"])
    def test_stations_are_sites(self, tmp_path, named):
        names = ["north", "south"]
        data = {
            "by coordinate": self.stations("city", city=names),
            "by role": self.stations("n", id=("n", names, {"cf_role": "timeseries_id"})),
            "by bytes": self.stations("station", station_name=("station", [b"north ", b"south"])),
        }[named]
        tasmax = read_grids(tmp_path, data).tasmax
        assert (tasmax.dims, list(tasmax.site.values)) == (("time", "site"), names)
        np.testing.assert_array_equal(tasmax, HEAT)

    def test_sites_and_plain_series_stand_beside_fields(self, tmp_path):
        data = self.stations("site", site=["a", "b"], nao=("time", [1.0, -1, 0]))
        read = read_grids(tmp_path, data.merge(field("msl", "hPa", days(3), 1000)))
        dims = {"tasmax": ("time", "site"), "nao": ("time",), "psl": ("time", "lat", "lon")}
        assert {name: array.dims for name, array in read.items()} == dims
        np.testing.assert_array_equal(read.tasmax.sel(site="b"), HEAT[:, 1])

    def test_stations_one_after_another_are_not_taken_for_one(self, tmp_path):
        ragged = xr.Dataset(
            {
                "tx": ("obs", HEAT.T.ravel(), {"units": "degC"}),
                "row_size": ("station", [3, 3], {"sample_dimension": "obs"}),
            },
            {"time": ("obs", days(6))},
        )
        with pytest.raises(DataError, match="ragged array"):
            read_grids(tmp_path, ragged)


@pytest.mark.parametrize("dim", ["ensemble_member", "realisation", "ens", "member_id"])
def test_the_names_of_an_ensemble(tmp_path, dim):
    members = [field("t2m", "degC", days(2), value) for value in (10, 20)]
    source = xr.concat(members, xr.DataArray([1.0, 2.0], dims=dim, name=dim))
    assert read_grids(tmp_path, source, member=2).tas.mean() == 20


def planted(lat, lon):
    return 20 - 0.8 * (lat - 50) + 3 * np.sin(np.radians(8 * lon))


def rotated(pole=(39.25, -162.0), step=0.44):
    """Return a field on a grid like EURO-CORDEX's, placed by spherical trigonometry."""
    rlat, rlon = np.arange(-8, 8, step), np.arange(-12, 12, step)
    y, x = np.radians(np.meshgrid(rlat, rlon, indexing="ij"))
    tilt = np.radians(90 - pole[0])
    lat = np.degrees(np.arcsin(np.cos(tilt) * np.sin(y) + np.sin(tilt) * np.cos(y) * np.cos(x)))
    toward = np.cos(tilt) * np.cos(y) * np.cos(x) - np.sin(tilt) * np.sin(y)
    lon = (np.degrees(np.arctan2(np.cos(y) * np.sin(x), toward)) + pole[1]) % 360 - 180
    mapping = {
        "grid_mapping_name": "rotated_latitude_longitude",
        "grid_north_pole_latitude": pole[0],
        "grid_north_pole_longitude": pole[1],
    }
    values = planted(lat, lon) + np.arange(2)[:, None, None]
    attrs = {"units": "degC", "grid_mapping": "pole"}
    return xr.Dataset(
        {"tasmax": (("time", "rlat", "rlon"), values, attrs), "pole": ((), 0, mapping)},
        {"time": days(2), "rlat": rlat, "rlon": rlon}
        | {"lat": (("rlat", "rlon"), lat), "lon": (("rlat", "rlon"), lon)},
    )


def assert_planted(array, atol=0.01):
    truth = planted(array.lat, array.lon) + xr.DataArray(np.arange(2), dims="time")
    np.testing.assert_allclose(array, truth.transpose(*array.dims), atol=atol)


class TestCurvilinear:
    AREA = Area(lat=(47, 54), lon=(10, 25))

    @pytest.mark.parametrize("placed", ["coordinates", "variables", "projection", "one dimension"])
    def test_a_planted_field_comes_back_where_it_was(self, tmp_path, placed):
        data = {
            "coordinates": lambda data: data,
            "variables": lambda data: data.reset_coords(),
            "projection": lambda data: data.drop_vars(["lat", "lon"]),
            "one dimension": lambda data: data.stack(ncells=("rlat", "rlon"), create_index=False),
        }[placed](rotated())
        read = read_grids(tmp_path, data, request=Request(area=self.AREA))
        assert set(np.diff(read.lat).round(6)) == {0.44}
        assert_planted(read.tasmax)
        assert_planted(on_grid(read, self.AREA, 1.0).tasmax, atol=0.05)

    def test_a_projection_in_kilometres(self, tmp_path):
        x = y = np.arange(-900.0, 901, 30)
        east, north = np.meshgrid(x, y)
        # Polar stereographic on a sphere, which holds the pole and every longitude.
        lat = 90 - 2 * np.degrees(np.arctan(np.hypot(east, north) / 2 / 6371))
        mapping = {"grid_mapping_name": "polar_stereographic", "earth_radius": 6371e3}
        mapping |= {"straight_vertical_longitude_from_pole": 0, "latitude_of_projection_origin": 90}
        mapping |= {"scale_factor_at_projection_origin": 1, "false_easting": 0, "false_northing": 0}
        values = (east / 100)[None].repeat(2, 0)
        data = xr.Dataset(
            {"tas": (("time", "y", "x"), values, {"units": "degC", "grid_mapping": "crs"})},
            {"time": days(2), "x": ("x", x, {"units": "km"}), "y": ("y", y, {"units": "km"})},
        ).assign(crs=((), 0, mapping))
        area = Area(lat=(lat.min() + 5, 90), lon=(-180, 180))
        tas = read_grids(tmp_path, data, request=Request(area=area)).tas[0]
        truth = 2 * 6371 * np.tan(np.radians(90 - tas.lat) / 2) * np.sin(np.radians(tas.lon)) / 100
        np.testing.assert_allclose(tas, truth, atol=0.01)

    def test_a_site_across_the_date_line(self, tmp_path):
        site = Site(lat=50, lon=-179.8)
        request = Request(area=site.box, site=site, site_name="here")
        read = read_grids(tmp_path, rotated(pole=(39.25, 0)), request=request)
        mean = box_mean(site_cells(read, site, "here").tasmax)
        np.testing.assert_allclose(mean, planted(50, -179.8) + np.arange(2), atol=0.05)

    def test_nothing_is_made_up_beyond_the_grid_or_over_the_sea(self, tmp_path):
        data = rotated()
        data["tasmax"] = data.tasmax.where(data.lon < 20)
        tasmax = read_grids(tmp_path, data).tasmax
        assert tasmax.sel(lon=slice(20.5, None)).isnull().all()
        assert tasmax.sel(lat=slice(46, 54), lon=slice(8, 19.5)).notnull().all()
        error = tasmax[0] - planted(tasmax.lat, tasmax.lon)
        assert abs(error).max() < 0.4  # half a cell, at the edges
        with pytest.raises(DataError, match=r"is outside tasmax in part0.nc \(a curvilinear grid"):
            read_grids(tmp_path, data, request=Request(area=Area(lat=(40, 41), lon=(-2, -1))))

    def test_a_regular_grid_with_positions_in_two_dimensions_is_not_interpolated(self, tmp_path):
        plain = field("tx", "degC", days(2), np.arange(12.0).reshape(2, 2, 3))
        lat, lon = xr.broadcast(plain.latitude, plain.longitude)
        data = plain.assign(XLAT=lat.expand_dims(time=days(2)), XLONG=lon)
        data = data.drop_vars(["latitude", "longitude"]).rename(latitude="j", longitude="i")
        np.testing.assert_array_equal(read_grids(tmp_path, data).tasmax, plain.tx)
