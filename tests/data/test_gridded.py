import pickle
import zipfile
from datetime import date

import numpy as np
import pytest
import xarray as xr

from data_files import corner, days, field, read_grids
from swelter.climate.geometry import Area, Site
from swelter.data.gridded import multifile, opening
from swelter.data.reading import read_source
from swelter.data.request import Request
from swelter.data.sources import GriddedSource, Meaning
from swelter.errors import DataError, PluginError
from swelter_plugins.sources.gridded import Gridded


def read(path, **options):
    return read_source(Gridded(path=path, **options), Request(), "grids")


def at_level(dataset, level, units="hPa", name="level"):
    return dataset.assign_coords({name: ((), level, {"units": units})})


class TestGrid:
    @staticmethod
    def located(lat, lon):
        """Each cell's value tells where on Earth it is."""
        values = np.add.outer(np.asarray(lat) * 1000, np.asarray(lon) % 360) + 100_000
        return field("place", "1", days(2), values[None], lat, lon)

    @pytest.mark.parametrize(
        "lon",
        [np.arange(0, 360, 5.0), np.arange(-180, 181, 5.0), np.arange(355, -1, -5.0)],
        ids=["from 0", "signed, both ends", "descending"],
    )
    @pytest.mark.parametrize("edges", [(-20, 30), (340, 30), (170, -160), (-180, 180)])
    def test_any_convention_covers_the_area(self, tmp_path, lon, edges):
        area = Area(lat=(30, 50), lon=edges)
        source = self.located(np.arange(90, -91, -5.0), lon)
        place = read_grids(tmp_path, source, request=Request(area=area))["place"]
        assert set(np.diff(place.lon)) == set(np.diff(place.lat)) == {5}
        assert place.lon[0] <= area.west
        assert place.lon[-1] >= min(area.east, area.west + 355)
        assert (place.lat[0], place.lat[-1]) == (20, 60)
        np.testing.assert_array_equal(place[0], self.located(place.lat, place.lon)["place"][0])

    @pytest.mark.parametrize(
        ("lon", "expected"),
        [
            ((0.0, 5, 350, 355), (-10, -5, 0, 5)),
            ((-175.0, 170, 175, 180), (170, 175, 180, 185)),
            ((200.0, 205, 210), (200, 205, 210)),
        ],
    )
    def test_a_regional_grid_is_continuous(self, tmp_path, lon, expected):
        place = read_grids(tmp_path, self.located((0.0, 5), lon))["place"]
        assert tuple(place.lon.values) == expected
        np.testing.assert_array_equal(place, self.located((0.0, 5), expected)["place"])

    def test_dimensions_may_come_in_any_order(self, tmp_path):
        source = self.located((5.0, 0), (0.0, 5, 10)).transpose("longitude", "time", "latitude")
        place = read_grids(tmp_path, source)["place"]
        np.testing.assert_array_equal(place, self.located((0.0, 5), (0.0, 5, 10))["place"])

    def test_an_area_outside_is_refused(self, tmp_path):
        request = Request(area=Area(lat=(-41, -40), lon=(0, 1)), site_name="south")
        with pytest.raises(
            DataError, match=r"site south .* outside t2m in part0.nc .*lat 40 to 41"
        ):
            read_grids(tmp_path, field("t2m", "K", days(2)), request=request)

    def test_the_series_of_a_point_serves_only_a_site_near_it(self, tmp_path):
        point = field("tx", "degC", days(2), 20, lat=[37.5], lon=[355.0]).squeeze()
        here, there = (Request(site=Site(lat=37.9, lon=x), site_name="s") for x in (-4.8, 4.8))
        assert read_grids(tmp_path, point, request=here).tasmax.mean() == 20
        with pytest.raises(DataError, match=r"lon 355, far from site s"):
            read_grids(tmp_path, point, request=there)

    def test_files_on_different_grids_are_refused(self, tmp_path):
        later = field("t2m", "K", days(2, "2001"), lat=(40.5, 41.5))
        with pytest.raises(DataError, match=r"part0\.nc .*part1\.nc .*do not share one grid"):
            read_grids(tmp_path, field("t2m", "K", days(2)), later)

    def test_a_grid_that_does_not_say_where_it_is_is_refused(self, tmp_path):
        rotated = field("tas", "K", days(2)).rename(latitude="rlat", longitude="rlon")
        with pytest.raises(DataError, match="no latitude and longitude"):
            read_grids(tmp_path, rotated)


class TestNames:
    def test_levels_across_files_at_different_times_of_day(self, tmp_path):
        noon = days(3, "2000-01-02 12:00")
        data = read_grids(
            tmp_path,
            at_level(field("hgt", "m", days(3), 5500), 500),
            at_level(field("zg", "m", noon, 11_800), 20000.000001, "Pa", "plev"),
        )
        np.testing.assert_allclose(corner(data.g500), [53936.575] * 3 + [np.nan])
        np.testing.assert_allclose(corner(data.g200), [np.nan] + [115718.47] * 3)

    def test_geopotential_without_a_level_must_be_named(self, tmp_path):
        source, request = field("z", "m**2 s**-2", days(2), 55_000), Request(variables=("g500",))
        with pytest.raises(DataError, match=r"data\.grids: part0\.nc has no variable g500.*has: z"):
            read_grids(tmp_path, source, request=request)
        assert read_grids(tmp_path, source, variables={"g500": "Z"}).g500.mean() == 55_000

    def test_a_misspelt_name_is_quoted(self, tmp_path):
        with pytest.raises(DataError, match=r"no variable 'tmx' that gives tasmax. It has: tx"):
            read_grids(tmp_path, field("tx", "K", days(2)), variables={"tasmax": "tmx"})

    def test_a_stated_depth_is_taken(self, tmp_path):
        layers = [field("sm", "%", days(2), value) for value in (10, 30)]
        source = xr.concat(layers, xr.DataArray([0.05, 0.2], dims="depth", name="depth"))
        data = read_grids(tmp_path, source, variables={"swvl2": {"name": "sm", "level": 0.2}})
        np.testing.assert_allclose(data.swvl2, 0.3)

    def test_an_ensemble_needs_a_member(self, tmp_path):
        members = [field("t2m", "degC", days(2), value) for value in (10, 20)]
        source = xr.concat(members, xr.DataArray([0, 1], dims="number", name="number"))
        with pytest.raises(DataError, match=r"2 ensemble members .*`member: 0`"):
            read_grids(tmp_path, source)
        assert read_grids(tmp_path, source, member=1).tas.mean() == 20
        with pytest.raises(DataError, match="no ensemble member 7"):
            read_grids(tmp_path, source, member=7)

    def test_a_provider_adds_names_units_and_quirks(self, tmp_path):
        class Provider(GriddedSource):
            name = "provider"
            meanings = {"HEAT": Meaning("tasmax", "degF")}  # noqa: RUF012

            def mend(self, dataset, path):
                return dataset.rename(unknown=path.stem)

        field("unknown", None, days(2), 86).to_netcdf(tmp_path / "HEAT.nc")
        data = read_source(Provider(path=tmp_path / "HEAT.nc"), Request(), "own")
        np.testing.assert_allclose(data.tasmax, 30)


class TestFiles:
    @staticmethod
    def packed(dataset, low, high, **fill):
        scale = (high - low) / 65000
        (array,) = dataset.data_vars.values()
        array.encoding = {"dtype": "int16", "scale_factor": scale, "add_offset": (low + high) / 2}
        array.encoding |= fill or {"_FillValue": -32767}
        return dataset

    def test_one_files_packing_never_touches_anothers_values(self, tmp_path):
        winter = self.packed(field("t2m", "K", days(2), [260, 270]), 260, 270)
        summer = self.packed(field("t2m", "K", days(2, "2000-07-01"), [300, 310]), 300, 310)
        read_grids(tmp_path, summer, winter).to_netcdf(tmp_path / "saved.nc")
        with xr.open_dataset(tmp_path / "saved.nc") as saved:
            np.testing.assert_allclose(corner(saved.tas), [-13.15, -3.15, 26.85, 36.85], atol=1e-3)

    @pytest.mark.parametrize("fill", [-9999, 1e15, 1e20, 9.969209968386869e36, -9.96921e36])
    def test_undeclared_fill_values_are_missing(self, tmp_path, fill):
        data = read_grids(tmp_path, field("tx", "Celsius", days(3), [20, fill, 22]))
        np.testing.assert_array_equal(corner(data.tasmax), [20, np.nan, 22])

    def test_an_undeclared_packed_fill_value_is_missing(self, tmp_path):
        source = field("tx", "Celsius", days(2), [2000, -9999], scale_factor=np.float32(0.01))
        data = read_grids(tmp_path, source.astype("int16"))
        np.testing.assert_allclose(corner(data.tasmax), [20, np.nan])

    def test_a_packed_extreme_is_not_taken_for_a_fill_value(self, tmp_path):
        source = field("t2m", "degC", days(2), [0, -9999], scale_factor=0.001, add_offset=-65.0)
        data = read_grids(tmp_path, source.astype("int16"))
        np.testing.assert_allclose(corner(data.tas), [-65, -74.999])

    def test_final_era5_is_preferred_and_preliminary_fills_in(self, tmp_path):
        final, early = (field("t2m", "degC", days(3), v) for v in ([1, 2, np.nan], [np.nan, 7, 8]))
        old = xr.concat([early, final], xr.DataArray([5, 1], dims="expver", name="expver"))
        np.testing.assert_array_equal(corner(read_grids(tmp_path, old).tas), [1, 2, 8])
        new = [
            early[{"time": [1, 2]}].assign_coords(expver=("time", ["0005", "0005"])),
            final[{"time": [0, 1]}].assign_coords(expver="0001"),
        ]
        new = [dataset.rename(time="valid_time") for dataset in new]
        np.testing.assert_array_equal(corner(read_grids(tmp_path, *new).tas), [1, 2, 8])

    def test_duplicate_dates_name_both_files(self, tmp_path):
        with pytest.raises(DataError, match=r"duplicate dates.*2000-01-03.*part0\.nc.*part1\.nc"):
            read_grids(
                tmp_path, field("t2m", "K", days(3)), field("t2m", "K", days(3, "2000-01-03"))
            )

    def test_a_zip_saved_as_netcdf_is_merged(self, tmp_path):
        with zipfile.ZipFile(tmp_path / "reply.nc", "w") as archive:
            for name, units, value in (("t2m", "K", 283.15), ("tp", "m", 0.004)):
                field(name, units, days(2), value).to_netcdf(tmp_path / "member")
                archive.write(tmp_path / "member", f"data_{name}.nc")
        data = read(tmp_path / "reply.nc")
        np.testing.assert_allclose([data.tas.mean(), data.pr.mean()], [10, 4], rtol=1e-5)
        assert "reply.nc/data_t2m.nc" in data.attrs["origin"]

    @pytest.mark.filterwarnings("ignore:Consolidated metadata")
    def test_zarr_is_read(self, tmp_path):
        field("2m_temperature", "degC", days(2), [1, 2]).to_zarr(tmp_path / "store")
        np.testing.assert_array_equal(corner(read(tmp_path / "store").tas), [1, 2])

    def test_a_zarr_store_of_pickles_is_refused(self, tmp_path):
        from numcodecs import Pickle, VLenUTF8, register_codec

        register_codec(Pickle)  # as in a new process
        data = field("2m_temperature", "degC", days(2), [1, 2])
        data["remark"] = "line", np.array(["a", "b"], object)
        encoding = {"remark": {"filters": [VLenUTF8(), Pickle()]}}
        data.to_zarr(tmp_path / "store", zarr_format=2, encoding=encoding)
        with pytest.raises(DataError, match=r"store.*pickle"):
            read(tmp_path / "store")

    def test_grib_is_read_and_names_its_extra(self, tmp_path, monkeypatch):
        import eccodes

        message = eccodes.codes_grib_new_from_samples("regular_ll_pl_grib2")
        keys = {"shortName": "gh", "level": 500, "dataDate": 20000101}
        eccodes.codes_set_key_vals(message, keys)
        eccodes.codes_set_values(
            message, np.full(eccodes.codes_get_size(message, "values"), 5500.0)
        )
        (tmp_path / "download.nc").write_bytes(eccodes.codes_get_message(message))
        np.testing.assert_allclose(read(tmp_path / "download.nc").g500, 53936.575)
        assert [path.name for path in tmp_path.iterdir()] == ["download.nc"]
        monkeypatch.setattr(opening, "find_spec", lambda name: None)
        with pytest.raises(PluginError, match=r"swelter\[grib\]"):
            read(tmp_path / "download.nc")

    @pytest.mark.parametrize("kind", ["NETCDF3_64BIT", "NETCDF4"])
    def test_a_download_that_was_cut_short_is_refused(self, tmp_path, kind):
        path = tmp_path / "short.nc"
        field("t2m", "degC", days(2000))[["time", "t2m"]].to_netcdf(path, format=kind)
        path.write_bytes(path.read_bytes()[:-20_000])
        with pytest.raises(DataError, match=r"short\.nc cannot be read .* download it again"):
            read(path)

    @pytest.mark.parametrize(
        ("content", "cause"),
        [(b"", "is empty"), (b"<html>403", "not NetCDF"), (b"PK\x03\x04cut", "cannot be unpacked")],
    )
    def test_other_content_is_named(self, tmp_path, content, cause):
        (tmp_path / "era5.nc").write_bytes(content)
        with pytest.raises(DataError, match=rf"era5\.nc .*{cause}"):
            read(tmp_path / "era5.nc")


class TestLargeFiles:
    @pytest.fixture(autouse=True)
    def _small_blocks(self, monkeypatch):
        monkeypatch.setattr(multifile, "EAGER_VALUES", 100)
        monkeypatch.setattr(multifile, "BLOCK_VALUES", 300)

    def test_blocks_give_the_requested_days(self, tmp_path):
        values = np.random.default_rng(0).uniform(0, 30, (800, 2, 3))
        source = field("tx", "degC", days(800), values)
        request = Request(start=date(2000, 7, 1), end=date(2001, 7, 10), months=(6, 7, 8))
        halves = source.isel(time=slice(200, None)), source.isel(time=slice(200))
        tasmax = read_grids(tmp_path, *halves, request=request).tasmax
        assert tasmax.chunks == ((50, 50, 2), (2,), (3,))
        expected = source.tx.sel(time=slice("2000-07-01", "2001-07-10"))
        expected = expected[expected.time.dt.season == "JJA"]
        np.testing.assert_allclose(pickle.loads(pickle.dumps(tasmax)), expected, rtol=1e-6)

    def test_each_block_is_checked_when_it_is_read(self, tmp_path):
        values = np.where(np.arange(200) == 170, 290, 20)
        tasmax = read_grids(tmp_path, field("tx", "degC", days(200), values)).tasmax
        assert tasmax[:150].mean().compute() == 20
        with pytest.raises(DataError, match=r"part0\.nc.* 290 degC on 2000-06-19"):
            tasmax.compute()
