import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import spearmanr
from sklearn.decomposition import PCA

from forecast.made_up import daily_world, paper, study
from swelter.climate import eofs, weekly
from swelter.climate.geometry import Area
from swelter.climate.outlines import Outline
from swelter.climate.regions import region_shares
from swelter.climate.weekly import first_day, week_of, weekly_means
from swelter.errors import DataError
from swelter.forecast.data import values
from swelter.forecast.data.reduction import Reduction
from swelter.forecast.data.trend import Trend
from swelter.forecast.data.values import SourceValues
from swelter.forecast.regions import PREDICTOR_REGIONS, US_REGIONS, box_around, shape_of
from swelter_plugins.reducers.autoencoder import Autoencoder
from swelter_plugins.reducers.eof import Eof


def days(first, last):
    time = pd.date_range(first, last, unit="ns")
    return xr.DataArray(np.arange(len(time), dtype=float), {"time": time})


def grid(step, west=-180):
    lat, lon = np.arange(-90, 90 + step / 2, step), np.arange(west, west + 360, step)
    return xr.Dataset(coords={"lat": lat, "lon": lon})


class TestWeeks:
    def test_a_year_has_52_and_the_last_takes_the_spare_days(self):
        means = weekly_means(days("2003-01-01", "2004-12-31"))
        assert len(means) == 104
        assert means[[0, 51, 52, 103]].values.tolist() == [3, 360.5, 368, 726]
        starts = first_day(means.week[[0, 51, 103]]).strftime("%F").tolist()
        assert starts == ["2003-01-01", "2003-12-24", "2004-12-23"]
        assert (week_of(first_day(means.week)) == means.week).all()

    @pytest.mark.parametrize(("last", "weeks"), [("01-13", 1), ("01-14", 2), ("12-30", 51)])
    def test_a_week_in_progress_is_left_out(self, last, weeks):
        assert len(weekly_means(days("2003-01-01", f"2003-{last}"))) == weeks

    def test_a_360_day_year_ends_on_30_december(self):
        daily = days("2003-01-01", "2003-12-30")
        assert len(weekly_means(daily[daily.time.dt.day < 31], "360_day")) == 52

    def test_a_week_needs_five_days_whether_the_others_are_empty_or_absent(self):
        daily = days("2003-01-01", "2003-01-28")
        gaps = np.isin(daily, [0, 1, 7, 8, 9, *range(14, 21)])
        for lacking in (daily.where(~gaps), daily[~gaps]):
            np.testing.assert_array_equal(weekly_means(lacking), [4, np.nan, np.nan, 24])

    def test_lazy_blocks_give_the_same(self, monkeypatch):
        daily = daily_world()["ts"][:400]
        whole = weekly_means(daily)
        monkeypatch.setattr(weekly, "BLOCK_VALUES", 1500)
        xr.testing.assert_identical(weekly_means(daily.chunk(time=100)), whole)


class TestRegions:
    @pytest.mark.parametrize(
        ("region", "lat", "lon"),
        [
            ("west", 39.7, -105.0),  # Denver
            ("west", 47.7, -117.4),  # Spokane
            ("southwest", 35.5, -97.5),  # Oklahoma City
            ("southwest", 33.4, -112.1),  # Phoenix
            ("midwest", 40.0, -83.0),  # Columbus
            ("midwest", 37.7, -97.3),  # Wichita
            ("southeast", 38.4, -81.6),  # Charleston, West Virginia
            ("southeast", 34.7, -92.3),  # Little Rock
            ("northeast", 40.8, -77.9),  # State College
            (None, 49.9, -97.1),  # Winnipeg
            (None, 25.7, -100.3),  # Monterrey
        ],
    )
    def test_cities_lie_in_their_own_region_only(self, region, lat, lon):
        near = xr.Dataset(coords={"lat": lat + np.r_[-0.1, 0.1], "lon": lon + np.r_[-0.1, 0.1]})
        found = [name for name in US_REGIONS if region_shares(near, shape_of(name)).any()]
        assert found == ([region] if region else [])

    @pytest.mark.parametrize("name", PREDICTOR_REGIONS)
    def test_a_global_grid_covers_each_region_once_in_either_convention(self, name):
        signed, positive = (region_shares(grid(5, west), shape_of(name)) for west in (-180, 0))
        assert signed.sum() == pytest.approx(1)
        np.testing.assert_allclose(np.roll(signed, 36, axis=1), positive, atol=1e-12)

    def test_a_polygon_across_the_date_line_weighs_like_its_box(self):
        box = region_shares(grid(5), Area(lat=(20, 61), lon=(171, -160)))
        ring = Outline(polygon=[[171, 20], [200, 20], [200, 61], [171, 61]])
        np.testing.assert_allclose(region_shares(grid(5), ring), box, atol=1e-5)
        north, south = box[(90 + 55) // 5, 0], box[(90 + 25) // 5, 0]
        assert north / south == pytest.approx(np.cos(np.radians(55)) / np.cos(np.radians(25)))

    def test_the_box_around_regions_goes_the_short_way(self):
        around = box_around({"a": "pacific", "b": "west"})
        assert (around.west, around.east) == (145, pytest.approx(258, abs=0.1))
        assert box_around({name: name for name in PREDICTOR_REGIONS}).lon == (-180, 180)


def field(cells, seed=0):
    """Return four years of a field of three modes, constant within each week, on one meridian."""
    random, time = np.random.default_rng(seed), pd.date_range("2000", "2003-12-31", unit="ns")
    weeks = np.arange(4 * 52)
    modes = random.normal(size=(len(weeks), 3)) * [5, 3, 2] @ random.normal(size=(3, cells))
    season = 10 * np.cos(2 * np.pi * weeks / 52)[:, None] * random.normal(size=cells)
    values = (280 + season + modes + random.normal(size=modes.shape)).astype(np.float32)
    daily = values[week_of(time) - 2000 * 52].reshape(len(time), -1, 2)
    coords = {"time": time, "lat": np.linspace(1, 79, cells // 2), "lon": [0.0, 1.0]}
    return xr.DataArray(daily, coords, name="ts")


class TestEofs:
    @staticmethod
    def reduced(data, components):
        box = {"lat": [1, 79], "lon": [0, 1]}
        block = {
            "data": "world",
            "variables": "ts",
            "components": components,
            "regions": {"r": box},
        }
        values = SourceValues(data.to_dataset(), paper(predictors=[block]).series()[1])
        reduction = Reduction.fit(values, (2000, 2001, 2002))
        return reduction.regions["r"], reduction.predictors(values)

    @pytest.mark.parametrize("cells", [30, 400])  # fewer cells than weeks, and more
    def test_components_match_scikit_learns(self, cells, monkeypatch):
        monkeypatch.setattr(eofs, "BLOCK_CELLS", 17)
        data = field(cells)
        fitted, series = self.reduced(data, 3)
        by_year = weekly_means(data).values.astype(float).reshape(4, 52, cells)
        anomalies, area = (
            (by_year - by_year[:3].mean(axis=0)).reshape(-1, cells),
            fitted.area.values,
        )
        assert area[2] / area[-3] > 3  # the cells differ in area
        pca = PCA(3, svd_solver="full").fit(anomalies[:156] * np.sqrt(area))
        expected = pca.transform(anomalies * np.sqrt(area))
        scores = series.to_numpy() * fitted["variance"].values ** 0.5
        np.testing.assert_allclose(scores[:, 0], anomalies @ area, atol=1e-3)
        signs = np.sign(scores[0, 1:] / expected[0])
        np.testing.assert_allclose(scores[:, 1:] * signs, expected, atol=2e-3)
        patterns = fitted["pattern"].values[1:] * np.sqrt(area) * signs[:, None]
        np.testing.assert_allclose(patterns, pca.components_, atol=1e-3)
        np.testing.assert_allclose(fitted.explained[1:], pca.explained_variance_ratio_, rtol=1e-3)

    def test_gaps_in_training_drop_a_cell_or_a_week_and_later_ones_do_not(self):
        data = field(30)
        week = week_of(data.indexes["time"]) - 2000 * 52
        data[week == 5, 0, 0] = data[week == 9] = data[week == 207, 1, 1] = np.nan
        data[week == 206, :8] = data[100] = np.nan  # a single missing day costs nothing
        fitted, series = self.reduced(data, 2)
        assert fitted.sizes["cell"] == 29
        assert np.flatnonzero(series.isna().any(axis=1)).tolist() == [9, 206]

    def test_there_are_no_more_components_than_the_data_have(self):
        data = field(4)
        data[:, 1] = data[:, 0]
        assert self.reduced(data, 20)[1].shape[1] == 1 + 2

    def test_summer_only_data_are_refused(self):
        data = field(6)
        with pytest.raises(DataError, match=r"week from 1 January.*all year round"):
            self.reduced(data.where(data.time.dt.month > 5), 2)


def test_an_autoencoder_follows_a_curve_that_one_eof_cannot():
    random = np.random.default_rng(0)
    position = random.uniform(-1, 1, 1500)
    bump = np.exp(-((np.linspace(-1.2, 1.2, 40) - position[:, None]) ** 2) / 0.2)
    anomalies = (bump - bump.mean(axis=0) + 0.05 * random.normal(size=bump.shape)).astype("f")
    found = {}
    for reducer in (Eof(), Autoencoder(epochs=60, basis=10)):
        state = reducer.fit(anomalies[:1000], np.full(40, 1 / 40), 1, seed=0)
        (series,) = reducer.transform(state, anomalies[1000:]).T
        found[reducer.name] = abs(spearmanr(series, position[1000:]).statistic)
    assert found["eof"] < 0.97 < 0.99 < found["autoencoder"]


class TestReduction:
    @staticmethod
    def values(world, **changes):
        return SourceValues(world, study(**changes).series()[1])

    @pytest.fixture(scope="class")
    @classmethod
    def reduction(cls):
        return Reduction.fit(cls.values(daily_world()), study().years.train)

    def test_new_data_may_use_the_other_longitudes_and_a_wider_grid(self, reduction, tmp_path):
        reduction.save(tmp_path / "r.nc")
        world = daily_world()
        wider = world.reindex(lat=[32, 36, 40, 44, 48]).assign_coords(lon=world.lon + 360)
        again = Reduction.load(tmp_path / "r.nc").predictors(self.values(wider))
        pd.testing.assert_frame_equal(again, reduction.predictors(self.values(world)))

    def test_daily_anomalies_have_no_seasonal_cycle_and_come_alike_in_blocks(self, monkeypatch):
        world = daily_world()
        seasonal = world + 20 * np.cos(2 * np.pi * world.time.dt.dayofyear / 365.25)
        made = [self.values(world), self.values(seasonal.chunk(time=1000))]
        plain = Reduction.fit(made[0], study().years.train).predictors(made[0])
        monkeypatch.setattr(values, "BLOCK_VALUES", 16 * 700)
        again = Reduction.fit(made[1], study().years.train).predictors(made[1])
        np.testing.assert_allclose(again["ts.sea.mean"], plain["ts.sea.mean"], atol=0.1)

    def test_a_site_whose_name_could_not_name_a_file_is_refused_or_renamed(self):
        world, years = daily_world().assign_coords(site=["=a/b"]), study().years.train
        own, renamed = (study(response={"regions": r}) for r in (None, {"São João": "=a/b"}))
        with pytest.raises(DataError, match="plain name under `regions`"):
            Reduction.fit(SourceValues(world, own.series()[0]), years)
        fitted = Reduction.fit(SourceValues(world, renamed.series()[0]), years)
        assert list(fitted.regions) == ["São João"]

    def test_another_grid_unit_or_spacing_is_refused(self, reduction):
        world = daily_world()
        for other, message in (
            (world.assign_coords(lat=world.lat + 1), "no cell at lat 36"),
            (world.assign(ts=world.ts.assign_attrs(units="K")), "learnt it in 'degC'"),
            (world.assign(ts=world.ts.assign_attrs(spacing="weekly")), "learnt it from daily"),
        ):
            with pytest.raises(DataError, match=message):
                reduction.predictors(self.values(other))

    @pytest.mark.parametrize(
        ("regions", "message"), [(["arctic"], "covers 0% of region"), (["artic"], "mean 'arctic'")]
    )
    def test_regions_that_the_data_cannot_answer(self, regions, message):
        block = {"data": "world", "variables": "ts", "regions": regions}
        with pytest.raises(DataError, match=message):
            Reduction.fit(self.values(daily_world(), predictors=[block]), study().years.train)


def test_trend_and_harmonics_fitted_on_the_training_years_carry_on():
    time = pd.date_range("1990", "2005-12-31", unit="ns")
    t = (time - time[0]).days.to_numpy() / 365.25
    clean = 10 + 0.05 * t - 9 * np.cos(2 * np.pi * t) + np.sin(8 * np.pi * t)
    noisy = clean + np.random.default_rng(0).normal(size=len(t)) + 5 * (time.year > 2000)
    clean, noisy = (
        weekly_means(xr.DataArray(v, {"time": time})).to_series() for v in (clean, noisy)
    )
    trend = Trend.fit(noisy.to_frame("r"), tuple(range(1990, 2001)), (1, 0.5, 0.25))
    np.testing.assert_allclose(trend.normal(["r"], first_day(clean.index))[:, 0], clean, atol=0.25)
    assert trend.scale(["r"]) == pytest.approx(7**-0.5, rel=0.1)
