"""Each check must be able to fail, and what stands beside the SHAP values must be right."""

from typing import ClassVar

import numpy as np
import pytest
import xarray as xr

from studies import small_study
from swelter.attribution.explain.checks import completeness, probe
from swelter.attribution.explain.values import explain_member, with_context
from swelter.attribution.samples import read_samples
from swelter.extension import Explainer
from swelter.extension.inputs import Attribution
from swelter.extension.networks.network import Network
from swelter_plugins.architectures.logistic import Logistic
from swelter_plugins.explainers.exact_shapley import ExactShapley
from swelter_plugins.explainers.integrated_gradients import IntegratedGradients


class Blind(Explainer):
    """Gives plausible maps without a look at the network."""

    name: ClassVar[str] = "blind"

    def explain(self, network, days, background, *, seed, maps):
        return Attribution(days.scalars, days.fields.sum(axis=(2, 3)), days.fields)


@pytest.fixture(scope="module")
def samples():
    return read_samples(small_study(), "here")


@pytest.fixture(scope="module")
def network(samples):
    rng = np.random.default_rng(0)
    weights = Network.untrained(Logistic(), samples.layout, 0).weights
    scaled = {k: rng.normal(0, v.size**-0.75, v.shape).astype("f4") for k, v in weights.items()}
    return Network.restore(Logistic(), samples.layout, scaled)


def explained(explainer, network, samples):
    days = samples.dated(samples.split("test")[:40])
    return explain_member(explainer, network, days, samples.background(20, 0), seed=0)


@pytest.mark.parametrize(("explainer", "sound"), [(IntegratedGradients(), True), (Blind(), False)])
def test_every_check_tells_a_sound_explainer_from_a_blind_one(samples, network, explainer, sound):
    checks = probe(samples, Logistic(), network.weights, (explainer, ExactShapley()), 0)
    assert checks.passed.tolist() == [sound, sound]
    assert completeness(explained(explainer, network, samples)).passed is sound


def test_an_explainer_is_not_checked_against_itself(samples, network):
    checks = probe(samples, Logistic(), network.weights, (ExactShapley(), ExactShapley()), 0)
    assert checks.check.tolist() == ["randomisation"]


def test_the_local_part_is_that_of_a_400_km_square(samples, network):
    found, days = explained(Blind(), network, samples), samples.split("test")[:40]
    found = with_context(found, samples.fields, days, samples.layout, small_study(), "here", "base")
    # From 46.5 N 3.5 E, 200 km are 1.8 degrees of latitude and 2.6 of longitude.
    near = found["maps"].sel(lat=[45, 47.5], lon=[2.5, 5])
    xr.testing.assert_allclose(found["local_totals"], near.sum(["lat", "lon"]))
    xr.testing.assert_allclose(found["local_anomaly"], near.mean(["lat", "lon"]))
