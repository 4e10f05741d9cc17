import numpy as np
import pytest
import xarray as xr
from scipy import signal

from made_climate import weather
from swelter.attribution.soil_correlation import soil_correlations
from swelter.climate.climatology import anomalies, fit_climatology
from swelter.errors import DataError
from swelter.extension import LandProxy
from swelter.extension.catalogue import Catalogue
from swelter_plugins.land.soil_moisture import SoilMoisture
from swelter_plugins.land.spei import Spei
from swelter_plugins.land.spi import Spi

FEATURES = {"spi": ["spi30"], "spei": ["spei30"], "soil-moisture": ["swvl1", "swvl2", "swvl3"]}


@pytest.fixture
def cells():
    """Two cells whose soil layers remember the rain for 10, 40 and 120 days."""
    cells = weather(1961, 1980, cells=2)
    for layer, memory in (("swvl1", 10), ("swvl2", 40), ("swvl3", 120)):
        store = signal.lfilter([1 / memory], [1, 1 / memory - 1], cells["pr"] - 2, axis=0)
        cells[layer] = (("time", "cell"), 0.25 + 0.05 * store)
    return cells


@pytest.fixture(params=FEATURES)
def proxy(request):
    return Catalogue().find(LandProxy, request.param)()


def features(proxy, cells):
    cells = cells[list(proxy.variables)]
    return proxy.transform(cells, proxy.fit(cells.where(cells["time.year"] <= 1975)))


def test_features_are_named_and_higher_when_wetter(proxy, cells):
    result = features(proxy, cells)
    assert list(result) == FEATURES[proxy.name]
    recent_rain = cells["pr"].mean("cell").rolling(time=30).sum()
    for feature in result.values():
        assert feature.dims == ("time",)
        assert xr.corr(feature, recent_rain) > 0.4


def test_a_day_depends_on_its_memory_and_on_no_other_day(proxy, cells):
    changed = cells.copy(deep=True)
    for variable in changed.values():
        variable[6000] += 0.01
    changed["pr"][6000] += 5
    before, after = (features(proxy, data).to_array().fillna(0) for data in (cells, changed))
    moved = np.flatnonzero((before != after).any("variable"))
    assert moved.tolist() == list(range(6000, 6000 + proxy.memory_days))


def test_saved_parameters_give_the_same_features_from_a_short_stretch(proxy, cells, tmp_path):
    proxy.fit(cells).to_netcdf(tmp_path / "land.nc")
    stretch = cells.isel(time=slice(-proxy.memory_days, None))
    last = proxy.transform(stretch, xr.load_dataset(tmp_path / "land.nc")).isel(time=-1)
    xr.testing.assert_equal(last, proxy.transform(cells, proxy.fit(cells)).isel(time=-1))
    assert last.to_array().notnull().all()


def test_a_sea_cell_changes_nothing(proxy, cells):
    coast = cells.where(cells["cell"] == 0)
    xr.testing.assert_allclose(features(proxy, coast), features(proxy, cells.isel(cell=[0])))


def test_indices_are_fitted_per_cell_and_then_averaged(cells):
    cells = cells.assign_coords(weight=("cell", [0.7, 0.3]))
    first, second = (features(Spi(), cells.isel(cell=[cell])) for cell in (0, 1))
    xr.testing.assert_allclose(features(Spi(), cells), 0.7 * first + 0.3 * second)


def test_cells_other_than_the_fitted_ones_are_refused(cells):
    with pytest.raises(DataError, match=r"station\.csv: .* grid that was fitted"):
        Spi().transform(cells.isel(cell=[0]), Spi().fit(cells))


@pytest.mark.parametrize("distribution", ["pearson3", "log-logistic"])
def test_heat_alone_lowers_spei(cells, distribution):
    proxy = Spei(days=90, distribution=distribution)
    fitted = proxy.fit(cells)
    hot = cells.assign(tasmax=cells["tasmax"] + 4)
    change = proxy.transform(hot, fitted) - proxy.transform(cells, fitted)
    assert change["spei90"].max() <= 0
    assert change["spei90"].mean() < -0.5


def test_soil_moisture_is_the_weeks_mean_anomaly(cells):
    soil = cells["swvl2"].mean("cell")
    expected = anomalies(soil, fit_climatology(soil.sel(time=slice("1975")))).rolling(time=7).mean()
    np.testing.assert_allclose(features(SoilMoisture(layers="swvl2"), cells)["swvl2"], expected)


def test_desert_soil_gives_zero_not_its_packing_noise(cells):
    cells["swvl1"][:] = np.random.default_rng(0).integers(-1, 2, cells["swvl1"].shape) * 1.2e-5
    cells["swvl1"][-100] = 0.2
    feature = features(SoilMoisture(), cells)["swvl1"]
    assert (feature[6:] == 0).all()
    assert "never varied" in feature.attrs["note"]


def test_rain_on_nearly_constant_soil_is_bounded_and_counted(cells):
    cells["swvl1"] = cells["swvl1"] / 100
    cells["swvl1"][-7:] = 0.2
    feature = features(SoilMoisture(), cells)["swvl1"]
    assert feature[-1] == 10
    assert feature.attrs["note"].startswith("7 daily anomalies of swvl1 were bounded")


def test_deeper_layers_correlate_best_with_longer_scales(cells):
    table = soil_correlations(cells, cells["time.year"] <= 1975, [6, 7, 8], scales=(15, 60, 180))
    assert len(table) == 2 * 3 * 3
    assert (table["sample_days"] > 0.98 * 20 * 92).all()
    best = table.loc[table.groupby(["index", "layer"])["correlation"].idxmax()]
    assert best["days"].tolist() == [15, 60, 180] * 2
    assert best["correlation"].min() > 0.7


def test_soil_correlations_leave_out_what_the_data_cannot_give(cells, caplog):
    cells = cells[["pr", "swvl1"]].where(cells["time.month"].isin([7, 8]))
    table = soil_correlations(cells, cells["time.year"] <= 1975, [8])
    assert list(zip(table["index"], table["days"], strict=True)) == [("spi", 30), ("spi", 60)]
    assert "spi90 is not compared" in caplog.text
    with pytest.raises(DataError, match="needs pr and a soil layer"):
        soil_correlations(cells[["pr"]], cells["time.year"] <= 1975, [8])
