"""Degrees against a planted truth, and against placebos."""

import numpy as np
import pytest
import xarray as xr

from studies import default_study
from swelter.attribution.blocks import Training
from swelter.attribution.degrees.in_process import cross_fit
from swelter.attribution.degrees.networks.folds import Folds
from swelter.attribution.degrees.tables import event_table, latest_decade
from swelter.attribution.explain.claims import DRY_SOIL_HEATS, WARMING_HEATS, slopes_of
from swelter.attribution.samples import read_samples
from swelter.attribution.training import train_members
from swelter.data.request import Request
from swelter.errors import DataError
from swelter.extension import Architecture
from swelter.extension.contracts.networks import LAYOUT, random_days
from swelter.extension.networks.member import Plan
from swelter.study.load import load_studies
from swelter.study.new_data import with_data
from swelter_plugins.architectures.logistic import Logistic

VARIABLES = ("g500", "psl", "tasmax", "tasmin", "pr", "swvl1", "co2", "index")
QUICK = {
    "explainer": {"use": "integrated-gradients", "steps": 6},
    "target": {"in_base_bootstrap": False},
    "land": {"layers": ["swvl1"]},
}


def climate(**planted):
    study = default_study(data={"world": {"sites": {"here": planted}}})
    return study.data["world"].read(Request(variables=VARIABLES)).compute()


@pytest.fixture(scope="module")
def world():
    return climate(index=-1)


def degrees_of(world, **changes):
    study = with_data(default_study(**QUICK | changes), {"world": world})
    samples = read_samples(study, "here")
    decades = cross_fit(samples, study)
    return decades, decades.margins(slopes_of(samples.days, study))


@pytest.fixture(scope="module")
def found(world):
    return degrees_of(world, drivers={"index": {"data": "world", "effect": "lowers"}})


def errors(decades, days="all"):
    latest = latest_decade(decades.table(), days)
    return (latest["value"] - latest["true_value"]).dropna()


@pytest.mark.parametrize("days", ["all", "extreme"])
def test_tangled_drivers_are_recovered_within_their_intervals(found, days):
    latest = latest_decade(found[0].table(), days).dropna()
    assert latest.index.tolist() == ["circulation", "land", "forcing", "index"]
    assert latest["true_value"].between(latest["low"], latest["high"]).all()
    assert errors(found[0], days).abs().max() < 0.35


def test_every_planted_claim_holds(found):
    margins = found[1]
    assert margins["higher index lowers the risk"].value == pytest.approx(1, abs=0.15)
    assert all(margins[claim].low > 0 for claim in (DRY_SOIL_HEATS, WARMING_HEATS))


def test_the_parts_add_up_and_are_counted_from_the_reference_years(found, world):
    decades, _ = found
    table = decades.days_table().set_index("date")
    assert list(table) == ["anomaly", "circulation", "land", "forcing", "index", "unexplained"]
    assert table.drop(columns="anomaly").sum(axis=1).to_numpy() == pytest.approx(table["anomaly"])
    assert table.loc[:"2000", "circulation":"index"].mean().to_numpy() == pytest.approx(0)
    july = world["tasmax"].to_series().droplevel("site").loc[lambda t: t.index.month == 7]
    expected = july["2010"].mean() - july["1980":"2000"].mean()
    assert table.loc["2010-07", "anomaly"].mean() == pytest.approx(expected, abs=0.1)


def test_soil_matters_more_under_a_ridge(found):
    days, parts = found[0].days, found[0].days_table()
    truth = days["truth"].to_pandas().T.reset_index(drop=True)
    for side in (truth["circulation"] > 2, truth["circulation"] < -2):
        slope = np.polyfit(truth["land"][side], parts["land"][side], 1)[0]
        assert slope == pytest.approx(1, abs=0.1)


def test_an_event_resamples_no_years(found):
    decades, _ = found
    days = decades.days.sel(time=slice("2003", "2012"))
    event = event_table(decades.parts.on(days.indexes["time"]), days["anomaly"].to_numpy())
    event, decade = event.set_index("quantity"), latest_decade(decades.table(), "all")
    assert event["value"].to_numpy() == pytest.approx(decade["value"])
    assert event["low"]["anomaly"] == event["high"]["anomaly"]
    assert (event["high"] < decade["high"])[["circulation", "land", "index"]].all()


def test_raw_fields_book_the_warming_as_circulation(world):
    wrong = errors(degrees_of(world, circulation={"remove_rise": False})[0])
    assert wrong["circulation"] > 0.5
    assert wrong["forcing"] < -0.5


def test_degrees_do_not_depend_on_which_years_are_tested_or_studied(found, world):
    years = {"train": ["1986-2000", "2005-2012"], "test": "2001-2004"}
    other, _ = degrees_of(world, years=years, drivers={"index": {"data": "world"}})
    assert errors(other).to_numpy() == pytest.approx(errors(found[0]), abs=0.03)
    assert other.table()["years"].iloc[0] == "1986-1992"


def test_warming_is_counted_from_the_whole_reference_when_an_input_begins_late(found, world):
    late = world.assign(index=world["index"].where(world["time"].dt.year >= 1992))
    other, _ = degrees_of(late, drivers={"index": {"data": "world"}})
    trend, part = other.days["trend"], other.days_table()["forcing"]
    slope, intercept = np.polyfit(trend, part, 1)
    whole = float(found[0].days["trend"][found[0].days["reference"]].mean())
    assert -intercept / slope == pytest.approx(whole, abs=0.5)  # ppm; 1992-2000 has 9 more
    short = world.assign(gmst=world["co2"].where(world["time"].dt.year >= 1992) / 400)
    short["gmst"].attrs["units"] = "degC"
    with pytest.raises(DataError, match="gmst is missing on 57% of the days of the reference"):
        degrees_of(short, forcing={"variable": "gmst"})


def test_networks_recover_them_too_even_with_few_draws_from_a_large_background(world):
    settings = {"degrees": {"model": "networks"}, "drivers": {"index": {"data": "world"}}}
    explainer = {"use": "expected-gradients", "background": 200, "draws": 8}
    exact, rough = (
        degrees_of(world, **settings, **more)[0] for more in ({}, {"explainer": explainer})
    )
    for days in ("all", "extreme"):
        assert errors(exact, days).abs().max() < 0.35
        assert errors(rough, days).to_numpy() == pytest.approx(errors(exact, days), abs=0.06)


def test_a_year_does_not_explain_itself(found, world):
    """Were 2010 fitted, the drivers would take up much of a warming that only it has."""
    warmed = world.copy(deep=True)
    warmed["tasmax"].loc["2010"] += 5
    decades, _ = degrees_of(warmed, drivers={"index": {"data": "world"}})
    before, after = (
        each.days_table().set_index("date").loc["2010"].mean() for each in (found[0], decades)
    )
    assert after["unexplained"] - before["unexplained"] == pytest.approx(5, abs=0.15)


def test_no_network_learns_from_or_stops_on_the_years_that_it_explains(world):
    samples = read_samples(with_data(default_study(**QUICK), {"world": world}), "here")
    folds, year = Folds(samples, 5, 0), samples.days["year"].to_numpy()
    for fold in range(5):
        plan = folds.plan(fold)
        own = set(folds.of_year.index[folds.of_year == fold])
        train, validation = set(year[plan.train]), set(year[plan.validation])
        assert len(own) + len(train) + len(validation) == len(own | train | validation) == 33


def test_soil_that_only_carries_past_heat_gets_nothing():
    world = climate(land=0, drying=0.15, memory=12)
    decades, margins = degrees_of(world)
    days = decades.days
    naive = -np.polyfit(days["scaled"][:, 0], days["anomaly"] - days["truth"].sum("planted"), 1)[0]
    assert naive > 0.3
    assert margins[DRY_SOIL_HEATS].low < 0 < margins[DRY_SOIL_HEATS].high < naive


def test_warming_lowers_the_risk_of_cold(world):
    _, margins = degrees_of(world, target={"tail": "cold", "in_base_bootstrap": False})
    assert margins[WARMING_HEATS].high < 0


@pytest.mark.parametrize("architecture", ["logistic", "convnext"])
def test_other_architectures_give_degrees_even_when_barely_trained(world, architecture):
    settings = {"epochs": 6, "learning_rate": 0.003, "folds": 2}
    changes = {"architecture": {"use": architecture}, "degrees": {"model": "networks"}}
    # One seed's error is anything from 0.1 to 0.4.
    runs = (
        degrees_of(world, seed=seed, training=settings, **changes)[0]
        for seed in range(5 if architecture == "convnext" else 1)
    )
    assert np.mean([errors(decades).abs().max() for decades in runs]) < 0.3


def test_a_solver_for_labels_is_never_handed_anomalies():
    class Earlier(Architecture):
        name = "earlier"
        build = Logistic.build

        def solve(self, module, inputs, train, validation):
            raise AssertionError(train.extreme)

    days, plan = random_days(LAYOUT, 400, 0), Plan(0, np.arange(300), np.arange(300, 400))
    settings = Training(learning_rate=0.03, epochs=20, device="cpu")
    (member,) = train_members(Earlier(), LAYOUT, days, days.scalars[:, 0], [plan], settings)
    assert member.weights["scalars"] == pytest.approx([1, 0], abs=0.1)


def test_triers_soil_claim_under_spei_needs_its_own_rain(real_data):
    study = load_studies(
        real_data.parent / "studies" / "trier.yaml", {"explainer": QUICK["explainer"]}
    )["base"]
    need = study.site_needs("trier")["land"]
    weather = study.data[need.data].read(Request(variables=("pr", "tasmax", "tasmin"))).compute()

    def low(years):
        rain = weather["pr"].roll(time=round(365.25 * years))
        own = with_data(study, {need.data: xr.merge([weather.drop_vars("pr"), rain])})
        samples = read_samples(own, "trier")
        return cross_fit(samples, own).margins(slopes_of(samples.days, own))[DRY_SOIL_HEATS].low

    assert low(0) > 0 > low(10)
