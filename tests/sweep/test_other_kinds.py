"""Sweeps and comparisons of forecasts and of extremes."""

import pytest

import swelter
from everywhere import assert_same_findings_everywhere
from forecast.made_up import STUDY
from swelter.errors import RegistryError

pytestmark = pytest.mark.usefixtures("blank_figures")

RESERVOIR = {"use": "eesn", "members": 2, "units": 12, "lags": 0}


@pytest.fixture(scope="module")
def forecasts(module_workdir, blank_figures):
    """Only the reservoir is given the planted ocean patch: climatology reads nothing."""
    linked = {"lat": 46.5, "lon": 3.5, "teleconnection": 3}
    data = {"world": {"use": "synthetic", "years": "1990-2020", "sites": {"humid": linked}}}
    years = STUDY["years"] | {"test": "2004-2019"}
    sweep = {"forecasters": {"eesn": [RESERVOIR], "none": ["climatology"]}, "seed": [0, 1, 2]}
    quick = {"leads": [3], "forecasters": [RESERVOIR], "tuning": {"trials": 0}}
    return swelter.run(STUDY | quick | {"data": data, "years": years, "sweep": sweep})


def test_a_forecast_sweep_says_whether_its_forecasters_differ(forecasts):
    said = " ".join(answer.headline for answer in forecasts.findings.answers)
    assert "Of the forecasters, “eesn” is better than “none”" in said
    assert "The choice that matters most is forecasters" in said
    pooled = forecasts.table("pairs").iloc[0]
    rmse = (
        forecasts.table("sweep").query("quantity == 'rmse_lead3'").groupby("forecasters")["value"]
    )
    assert pooled["difference"] == pytest.approx(rmse.mean().diff().iloc[1], rel=0.01)
    assert pooled["seed_spread"] == pytest.approx(rmse.var().mean() ** 0.5)
    assert (pooled["seeds"], pooled["weeks"]) == (3, forecasts.table("skill")["weeks"].min())


def test_registered_forecasters_are_compared_on_the_same_weeks(forecasts):
    compared = swelter.compare(["weeks.humid.base.persistence", "weeks.humid.base.eesn"])
    rmse = forecasts.table("skill", variant="base").set_index("model")["rmse"]
    pooled = compared.table("pairs").iloc[0]
    assert pooled["difference"] == pytest.approx(rmse["eesn"] - rmse["persistence"])
    assert "“base.eesn” is better than “base.persistence”" in compared.findings.text()
    assert compared.figure("sweep").axes
    with pytest.raises(RegistryError, match="part of a model"):
        swelter.compare(["weeks.humid.base.eesn", "weeks.humid.base.eesn.members/1"])


@pytest.fixture(scope="module")
def extremes(module_workdir, blank_figures):
    """The same weather, with 2 and with 4 degC for each degree of global warming."""

    def world(forcing):
        return {"use": "synthetic", "sites": {"plain": {"lat": 46, "lon": 3, "forcing": forcing}}}

    sweep = {"target.data": ["mild", "harsh"], "warming.smooth": [4, 5], "target.days": [7, 1]}
    study = {
        "name": "rare",
        "kind": "extremes",
        "data": {"mild": world(2), "harsh": world(4)},
        "target": {"data": "mild", "days": 7},
        "warming": {"data": "mild", "change": 1.2},
        "event": 2022,
        "resamples": 200,
    }
    return swelter.run(study | {"sweep": sweep})


def test_a_sweep_of_extremes_names_the_dataset_and_leaves_out_another_spell(extremes):
    said = " ".join(answer.headline for answer in extremes.findings.answers)
    assert "Over 4 variants, the change in intensity runs from" in said
    assert "The choice that matters most is target.data" in said
    change = extremes.table("choices").query("quantity == 'intensity_change'").set_index("factor")
    gap = change.loc["target.data", "high"] - change.loc["target.data", "low"]
    assert gap == pytest.approx(2 * 1.2, rel=0.15)


def test_models_of_extremes_are_compared_and_all_rate_one_event(extremes, forecasts):
    compared = swelter.compare(["rare.plain.base", "rare.plain.harsh"])
    assert "Over 2 variants, the change in intensity runs from" in compared.findings.text()
    event = swelter.open_results(swelter.event("rare", "2021-07-01", "2021-07-07").parent)
    assert event.table("event")["variant"].nunique() == 8
    with pytest.raises(RegistryError, match="Compare models of one kind"):
        swelter.compare(["rare.plain.base", "weeks.humid.base.blend"])


@pytest.mark.parametrize("kind", ["forecasts", "extremes"])
def test_every_page_gives_the_stored_findings(kind, request):
    assert_same_findings_everywhere(request.getfixturevalue(kind))
