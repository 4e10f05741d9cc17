from itertools import permutations
from math import factorial

import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients as CaptumIntegratedGradients

from swelter.errors import PluginError
from swelter.extension.inputs import Attribution, Inputs, Layout
from swelter.extension.networks.network import Network
from swelter.extension.schemas import check_attribution
from swelter_plugins.architectures.convnext import ConvNext
from swelter_plugins.explainers.exact_shapley import ExactShapley
from swelter_plugins.explainers.integrated_gradients import IntegratedGradients

LAYOUT = Layout(("a", "b", "c"), ("g500", "psl"), tuple(range(6)), tuple(range(9)), (3, 4))


def random_days(count, seed):
    rng = np.random.default_rng(seed)
    return Inputs(*(rng.normal(size=(count, *s)).astype("f4") for s in ((3,), LAYOUT.field_shape)))


@pytest.fixture(scope="module")
def network():
    rng = np.random.default_rng(0)
    weights = Network.untrained(ConvNext(), LAYOUT, seed=0).weights
    for name, values in weights.items():  # far enough from the start for inputs to interact
        if values.dtype.kind == "f" and "running" not in name:
            values += rng.normal(0, 0.25, values.shape).astype("f4")
    return Network.restore(ConvNext(), LAYOUT, weights)


def test_exact_shapley_is_the_mean_over_every_order_of_players(network):
    days, background = random_days(3, 1), random_days(5, 2)
    found = ExactShapley().explain(network, days, background, seed=0, maps=False)

    @torch.no_grad()
    def worth(day, players):
        scalars, fields = torch.tensor(background.scalars), torch.tensor(background.fields)
        for player in players:
            if player == 0:
                fields[:] = torch.tensor(days.fields[day])
            else:
                scalars[:, player - 1] = float(days.scalars[day, player - 1])
        return float(network.module(scalars, fields).mean())

    brute = np.zeros((3, 4))
    for day in range(3):
        for order in permutations(range(4)):
            steps = np.diff([worth(day, order[:size]) for size in range(5)])
            brute[day, list(order)] += steps / factorial(4)
    values = np.hstack([found.fields, found.scalars])
    assert np.abs(brute).mean(axis=0).min() > 1e-3
    assert values == pytest.approx(brute, abs=1e-5)
    owed = network.log_odds(days) - network.log_odds(background).mean()
    assert values.sum(axis=1) == pytest.approx(owed, abs=1e-4)


def test_integrated_gradients_are_captums(network):
    days, explainer = random_days(3, 1), IntegratedGradients()
    baseline = explainer.baseline(random_days(5, 2))
    found = explainer.explain(network, days, baseline, seed=0, maps=True)
    scalars, maps = CaptumIntegratedGradients(network.module).attribute(
        (torch.tensor(days.scalars), torch.tensor(days.fields)),
        (torch.tensor(baseline.scalars), torch.tensor(baseline.fields)),
        n_steps=explainer.steps,
    )
    assert found.scalars == pytest.approx(scalars.numpy(), abs=1e-4)
    assert found.maps == pytest.approx(maps.numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("found", "breach"),
    [
        (None, "returned a NoneType"),
        (Attribution(np.zeros((4, 2)), np.zeros((4, 2))), "scalars"),
        (Attribution(np.zeros((4, 3)), np.full((4, 2), np.nan)), "fields: .*finite"),
        (Attribution(np.zeros((4, 3)), np.zeros((4, 2)), np.ones((4, 2, 6, 9))), "do not add up"),
    ],
)
def test_a_broken_attribution_is_blamed_on_its_explainer(found, breach):
    with pytest.raises(PluginError, match=f"the explainer 'exact-shapley' broke .*{breach}"):
        check_attribution(ExactShapley(), found, 4, LAYOUT)
