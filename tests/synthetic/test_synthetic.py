from datetime import date
from importlib.resources import files

import numpy as np
import pytest
import xarray as xr
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from swelter.attribution.samples import read_samples
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.study.load import load_studies
from swelter_plugins.sources.synthetic import Synthetic


@pytest.fixture(scope="module")
def climate():
    return Synthetic().read(Request())


def anomaly(values):
    """Standardise by calendar day, knowing nothing of the generator."""
    day = values["time"].dt.dayofyear.to_numpy()
    basis = np.stack(
        [np.ones(len(day)), *(f(2 * np.pi * day / 365.25) for f in (np.sin, np.cos))], 1
    )
    flat = values.to_numpy().reshape(len(day), -1).astype(float)
    flat = flat - basis @ np.linalg.lstsq(basis, flat)[0]
    flat /= basis @ np.linalg.lstsq(basis, np.abs(flat))[0]
    return values.copy(data=(flat / flat.std(0)).reshape(values.shape))


def summers(data):
    return data.sel(time=data["time"].dt.month.isin([6, 7, 8]))


def test_a_day_does_not_depend_on_the_period_the_variables_or_later_years(climate):
    request = Request(
        variables=("psl", "tas", "tasmax"), start=date(1960, 5, 1), end=date(1962, 9, 1)
    )
    part = Synthetic(years="1950-1970").read(request)
    assert set(part) == {"psl", "tas", "tasmax", "truth_g500", "truth_swvl1", "truth_co2"}
    xr.testing.assert_identical(part, climate[list(part)].sel(time=slice("1960", "1962")))


def test_another_seed_gives_other_weather(climate):
    other = Synthetic(seed=1).read(Request(variables=("tasmax",), end=date(1969, 12, 31)))
    assert abs(xr.corr(other["truth_g500"], climate["truth_g500"])) < 0.08


def test_values_are_physical(climate):
    assert climate["g500"].shape == (27394, 12, 20)
    assert 5500 < climate["g500"].mean() / 9.81 < 5900
    assert ((climate["tasmin"] < climate["tas"]) & (climate["tas"] < climate["tasmax"])).all()
    assert 0 < climate["swvl1"].min() < climate["swvl1"].max() < 0.6
    assert climate["pr"].mean("time").to_numpy() * 365 == pytest.approx([730, 36], rel=0.15)
    yearly = climate["co2"].groupby("time.year").mean()
    assert yearly.sel(year=[1960, 1990, 2020]).to_numpy() == pytest.approx([317, 354, 414], abs=5)


def test_pressure_systems_travel_east(climate):
    row = anomaly(climate["g500"].sel(lat=45))
    tomorrow = xr.corr(row.sel(lon=0), row.shift(time=-1), "time")
    assert tomorrow.idxmax().item() == 5


def test_the_truth_is_linear_in_what_the_method_feeds_the_network(climate):
    humid = summers(climate.sel(site="humid"))
    pattern = Synthetic().pattern("humid")
    ridge = (anomaly(climate["g500"]) * pattern).sum(["lat", "lon"]).shift(time=1)
    soil = anomaly(climate["swvl1"].sel(site="humid")).rolling(time=7).mean().shift(time=1)
    season = humid["co2"].groupby("time.year").mean().sel(year=humid["time"].dt.year)
    assert xr.corr(humid["truth_g500"], ridge) > 0.999
    assert xr.corr(humid["truth_swvl1"], soil) < -0.999
    assert xr.corr(humid["truth_co2"], season) > 0.9999
    assert humid["truth_g500"].std() == pytest.approx(2.8, rel=0.05)
    assert humid["truth_swvl1"].std() == pytest.approx(1.2, rel=0.15)
    assert pattern.sum("lon").idxmax() == 47.5
    assert pattern.sum("lat").idxmax() == 0


def test_without_buildup_the_demo_hands_the_networks_the_inputs_that_are_planted():
    additive = {"data.world.sites.humid": {"coupling": 0, "buildup": None}}
    additive |= {"data.world.variability": 0, "data.world.sites.desert.buildup": None}
    study = load_studies(files("swelter_flows") / "attribution" / "demo.yaml", additive)["base"]
    samples = read_samples(study, "humid")
    ridge = np.tensordot(samples.inputs.fields[:, 0], study.data["world"].pattern("humid"))
    inputs = {
        "g500": ridge,
        "swvl1": -samples.inputs.scalars[:, 0],
        "co2": samples.inputs.scalars[:, 1],
    }
    for name, values in inputs.items():
        assert np.corrcoef(values, samples.days[f"truth_{name}"])[0, 1] > 0.98, name


def building_up(**buildup):
    site = {"lat": 45, "lon": 2.5, "coupling": 0.3, "drying": 0.07, "buildup": buildup}
    world = Synthetic(years="1990-2009", sites={"here": site})
    return world.read(Request(variables=("tasmax", "g500", "swvl1"))).squeeze("site")


def test_heat_that_builds_up_is_its_true_terms_and_noise_that_relaxes():
    world = building_up(relaxation=3, noise=1.5)
    truth = world[["truth_g500", "truth_swvl1", "truth_co2"]].to_dataarray().sum("variable")
    summer = np.cos(2 * np.pi * (world["time"].dt.dayofyear - 203) / 365.25)
    noise = world["tasmax"] - 16 - 11 * summer - truth
    assert noise.std() == pytest.approx(1.5, abs=0.1)
    assert xr.corr(noise, noise.shift(time=3)) == pytest.approx(np.exp(-1), abs=0.05)
    assert abs(xr.corr(noise, world["truth_g500"])) < 0.06


def test_heat_lifts_the_fields_overhead_and_nothing_else():
    lifted, flat = building_up(lift=4), building_up(lift=0)
    xr.testing.assert_equal(lifted["tasmax"], flat["tasmax"])
    metres = (lifted["g500"] - flat["g500"]) / 9.807
    heat = anomaly(flat["tasmax"]) * (flat["tasmax"].groupby("time.month").std().mean())
    assert np.polyfit(heat, metres.sel(lat=45, lon=2.5), 1)[0] == pytest.approx(4, abs=0.5)
    assert abs(metres.sel(lat=25, lon=-27.5)).max() < 0.1


def test_the_truth_is_the_log_odds_of_an_extreme_day(climate):
    humid = climate.sel(site="humid")
    heat = anomaly(humid["tasmax"])
    extreme = heat.to_numpy() > np.quantile(heat.to_numpy(), 0.9)
    terms = humid[["truth_g500", "truth_swvl1", "truth_co2"]].to_dataarray().to_numpy().T
    assert LogisticRegression(C=1e6).fit(terms, extreme).coef_[0] == pytest.approx(
        [1, 1, 1], abs=0.15
    )
    assert 0.9 < roc_auc_score(extreme, terms.sum(axis=1)) < 0.96


def test_desert_soil_varies_and_has_no_effect(climate):
    desert = climate.sel(site="desert")
    assert desert["swvl1"].median() < 0.022 < 0.06 < desert["swvl1"].max()
    assert (desert["truth_swvl1"] == 0).all()
    assert desert["truth_swvl1"].attrs["driver"] == "land"


def test_only_the_ocean_patch_foretells_tas_and_it_leaves_tasmax_alone(climate):
    ts = anomaly(climate["ts"]).shift(time=21)
    patch = ts.sel(lat=slice(35, 47.5), lon=slice(-27.5, -15)).mean(["lat", "lon"])
    elsewhere = ts.sel(lon=slice(0, 20)).mean(["lat", "lon"])
    tas, tasmax = (anomaly(climate[name].sel(site="humid")) for name in ("tas", "tasmax"))
    assert xr.corr(patch, tas) > 0.35
    assert abs(xr.corr(elsewhere, tas)) < 0.05
    assert abs(xr.corr(patch, tasmax)) < 0.06


def test_the_papers_grid_is_lazy_and_holds_the_same_weather(climate):
    paper = Synthetic(years="1950-1960", domain={"lat": [14, 71], "lon": [-54, 70]}, resolution=1)
    fields = paper.read(Request(variables=("g500", "g200", "psl")))
    assert fields["g200"].shape == (4018, 58, 125)
    assert fields["g200"].chunks
    cell = {"time": "1955", "lat": 45, "lon": 5}
    xr.testing.assert_allclose(fields["psl"].sel(cell), climate["psl"].sel(cell))


def test_mistakes_are_named():
    with pytest.raises(DataError, match="no variable 'wind'"):
        Synthetic().read(Request(variables=("wind",)))
    with pytest.raises(DataError, match="runs from 1950 to 2024"):
        Synthetic().read(Request(start=date(2030, 1, 1)))
    with pytest.raises(ValidationError, match=r"'oslo'.*outside"):
        Synthetic(sites={"oslo": {"lat": 60, "lon": 11}})


def test_the_tangles_are_what_they_are_said_to_be():
    planted = {"lat": 46.5, "lon": 3.5, "land": 0, "drying": 0.1, "memory": 4}
    request = Request(variables=("g500", "psl", "tasmax", "swvl1", "co2"))
    plain, tangled = (
        Synthetic(years="1950-1975", resolution=10, **options).read(request).squeeze()
        for options in (
            {"sites": {"a": planted | {"drying": 0, "memory": 0}}},
            {"sites": {"a": planted}, "rise": 50},
        )
    )
    risen = (tangled["g500"] - plain["g500"]).mean(["lat", "lon"]) / 9.807
    assert np.polyfit(plain["truth_co2"] / 1.3, risen, 1)[0] == pytest.approx(50, rel=1e-3)
    assert tangled["psl"].equals(plain["psl"])
    noise = anomaly(tangled["tasmax"] - tangled["truth_g500"] - tangled["truth_co2"])
    assert xr.corr(noise, noise.shift(time=4)) == pytest.approx(np.exp(-1), abs=0.05)
    past = noise.rolling(time=14).mean()
    assert xr.corr(anomaly(tangled["swvl1"]), past) < -0.15
    assert abs(xr.corr(anomaly(plain["swvl1"]), past)) < 0.07
