"""The studies on real observations, against values that were computed independently."""

import shutil

import pandas as pd
import pytest
import xarray as xr

import swelter_flows
from swelter.errors import SwelterError

QUICK = {"training.members": 3, "training.refits": 0, "explainer.draws": 32}


@pytest.fixture(scope="module")
def studies(real_data, module_workdir):
    return real_data.parent / "studies"


def auc(outcome):
    return outcome.table("skill").query("coverage == 100").set_index("model").auc


def test_cordoba(studies):
    outcome = swelter_flows.run(studies / "cordoba.yaml", QUICK | {"method": "paper"})
    days = outcome.table("days").set_index("date")
    thresholds = days.threshold[["2003-06-01", "2004-07-15", "2003-08-31"]]
    assert thresholds.tolist() == pytest.approx([34.70, 40.05, 38.65], abs=0.1)
    test = days.query("split == 'test'")
    assert [len(test), test.extreme.sum()] == pytest.approx([830, 170], abs=4)
    assert days.co2["2003-06-01"] == pytest.approx(376.64, abs=0.01)
    assert auc(outcome)["ensemble"] >= 0.89
    assert auc(outcome)["logistic"] == pytest.approx(0.92, abs=0.01)
    drivers = outcome.table("shares").query("level == 'driver'").set_index("name")
    assert drivers.share.idxmax() == "circulation"


def test_kraichgau_has_soil_layers_to_correlate(studies):
    outcome = swelter_flows.run(studies / "kraichgau.yaml", QUICK)
    assert auc(outcome)["logistic"] == pytest.approx(0.95, abs=0.015)
    assert outcome.table("correlations").correlation.min() > 0
    assert (outcome.folder / "figures" / "kraichgau.base.drought-indices.pdf").exists()


def test_sevilla_has_summers_only_and_dead_cells(studies):
    outcome = swelter_flows.run(studies / "sevilla.yaml", QUICK)
    shap = xr.load_dataset(outcome.folder / "shap" / "sevilla.base.nc")
    assert shap.masked.sum(["lat", "lon"]).values.tolist() == [102] * 3
    assert not shap.maps.where(shap.masked, 0).any()
    assert auc(outcome)["ensemble"] > 0.85


def test_every_variant_of_trier_can_be_prepared(studies):
    assert len(swelter_flows.check(studies / "trier.yaml").descriptions) == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.station.path=absent.csv", r"absent\.csv: no such file"),
        ("circulation.variables=[g200]", r"ncep_.*g200"),
        ("data.station.variables.tasmax.name=tmx", r"cordoba_daily\.csv.*tmx"),
        ("data.station.variables.tasmax.units=K", r"cordoba_daily\.csv.*degC"),
        ("years.train=1961-2002", "train and test overlap in 2001-2002"),
        ("sites.cordoba.lon=48.5", "'cordoba' .* is outside the circulation data"),
        ("years.train=1961-1963", "at least 30 extreme days"),
    ],
)
def test_a_mistake_is_refused_before_training(studies, change, message):
    with pytest.raises(SwelterError, match=message) as caught:
        swelter_flows.check(studies / "cordoba.yaml", [change])
    assert "\n" not in str(caught.value)


def test_duplicate_dates_are_refused(studies, real_data, tmp_path):
    path = shutil.copyfile(real_data / "iberia" / "cordoba_daily.csv", tmp_path / "twice.csv")
    extra = pd.DataFrame([["1985-07-01", 20, 10, 0]])
    extra.to_csv(path, mode="a", header=False, index=False)
    with pytest.raises(SwelterError, match=r"1985-07-01.*twice\.csv"):
        swelter_flows.run(studies / "cordoba.yaml", {"data.station.path": str(path)})
