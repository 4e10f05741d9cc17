import functools
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from made_networks import plan, planted, relative_error
from swelter.attribution.analogues.evidence import Group, regress
from swelter.attribution.blocks import Training
from swelter.attribution.training import train_members
from swelter.errors import DataError
from swelter.extension.inputs import Inputs, Layout, PathPoints
from swelter.extension.networks.member import Plan
from swelter.extension.networks.network import Network
from swelter.extension.networks.passes import Passes
from swelter_plugins.architectures.flow_analogues import FlowAnalogues
from swelter_plugins.architectures.logistic import Logistic
from swelter_plugins.explainers.integrated_gradients import IntegratedGradients

LAYOUT = Layout(
    ("soil", "noise"), ("g500", "psl"), tuple(range(20, 71, 3)), tuple(range(-54, 55, 3)), (47, 6)
)
ROW, COLUMN = 9, 20
TRAIN, VALIDATION, TEST = np.split(np.arange(4000), [2000, 2400])


@functools.cache
def weather():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((4000, *LAYOUT.field_shape), np.float32)
    fields = gaussian_filter(noise, (0, 0, 1.5, 2), mode="wrap")
    return Inputs(rng.standard_normal((4000, 2), np.float32), fields / fields.std())


def labels(log_odds):
    return log_odds + np.random.default_rng(1).logistic(size=len(log_odds)) > 3.5


def ridge(days):
    return 2.5 * days.fields[:, 0, ROW, COLUMN] - days.scalars[:, 0]


def advection(days):
    """The geostrophic south wind times the northward fall in height: no linear model has it."""
    height, pressure = days.fields[:, 0], days.fields[:, 1]
    wind = pressure[:, ROW, COLUMN + 1] - pressure[:, ROW, COLUMN - 1]
    gradient = height[:, ROW - 1, COLUMN] - height[:, ROW + 1, COLUMN]
    return ridge(days) + 4 * wind * gradient


def teleconnection(days):
    return 2.5 * days.fields[:, 1, 13, 4]


def fitted(days, extreme, architecture=None, layout=LAYOUT, seed=0, train=TRAIN):
    architecture = architecture or FlowAnalogues()
    plans, settings = [Plan(seed, train, VALIDATION)], Training(device="cpu")
    (member,) = train_members(architecture, layout, days, extreme, plans, settings)
    return Network.restore(architecture, layout, member.weights)


@functools.cache
def trained(rule, seed=0):
    return fitted(weather(), labels(rule(weather())), seed=seed)


def skill(network, rule, days=None):
    found = network.log_odds((days or weather()).take(TEST))
    return roc_auc_score(labels(rule(weather()))[TEST], found)


def best_possible(rule):
    return roc_auc_score(labels(rule(weather()))[TEST], rule(weather())[TEST])


def test_it_comes_close_to_a_linear_truth_near_the_site():
    assert skill(trained(ridge), ridge) > best_possible(ridge) - 0.025


def test_its_preference_for_the_site_does_not_hide_a_small_driver_far_away():
    linear = skill(fitted(weather(), labels(teleconnection(weather())), Logistic()), teleconnection)
    assert skill(trained(teleconnection), teleconnection) > linear - 0.01


def test_it_learns_advection_which_logistic_regression_cannot():
    linear = skill(fitted(weather(), labels(advection(weather())), Logistic()), advection)
    assert skill(trained(advection), advection) > (linear + best_possible(advection)) / 2


def test_the_weights_are_the_planted_ones():
    weights = trained(ridge).weights
    peak = np.unravel_index(weights["pattern"].argmax(), LAYOUT.field_shape)
    assert peak == (0, ROW, COLUMN)
    assert weights["scalars"] == pytest.approx([-1, 0], abs=0.2)
    assert abs(weights["pattern"][1]).max() < 0.2 * weights["pattern"].max()


def test_members_differ_by_seed_and_agree_on_the_whole():
    one, other = (trained(advection, seed).log_odds(weather().take(TEST)) for seed in (0, 1))
    assert 0.01 < relative_error(one - one.mean(), other - other.mean()) < 0.4


def test_a_member_is_the_same_to_the_last_bit_alone_or_after_another():
    plans = [Plan(seed, TRAIN, VALIDATION) for seed in (1, 0)]
    data = LAYOUT, weather(), labels(ridge(weather()))
    _, second = train_members(FlowAnalogues(), *data, plans, Training(device="cpu"))
    np.testing.assert_equal(second.weights, trained(ridge).weights)


def test_stored_weights_keep_their_names_shapes_and_meaning():
    # Registered models hold these arrays. A design that breaks this test needs another name.
    rng = np.random.default_rng(5)
    shapes = {
        "pattern": (2, 17, 37),
        "modes": (24, 2, 11, 15),
        "analogues": (256, 24),
        "effects": (256,),
        "scalars": (2,),
        "intercept": (),
    }
    stored = {name: rng.normal(0, 0.02, shape).astype(np.float32) for name, shape in shapes.items()}
    network = Network.restore(FlowAnalogues(), LAYOUT, stored | {"seed": np.array(1)})

    days = weather().take(TEST[:20])
    states = np.einsum("dfyx,mfyx->dm", days.fields[..., 4:15, 13:28], stored["modes"])
    expected = (
        stored["intercept"]
        + days.scalars @ stored["scalars"]
        + np.einsum("dfyx,fyx->d", days.fields, stored["pattern"])
        + np.exp(-cdist(states, stored["analogues"], "sqeuclidean") / 2) @ stored["effects"]
    )
    np.testing.assert_allclose(network.log_odds(days), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "site"),
    [((2, 6, 9), (2, 4)), ((6, 6, 9), (5, 0)), ((1, 58, 125), (0, 124))],
    ids=["small", "six fields, site in a corner", "the paper's grid, site in a corner"],
)
def test_every_cell_reaches_the_output(shape, site):
    layout, days, extreme = planted(shape, scalars=0)
    plans, layout = [plan(0)], replace(layout, site=site)
    (member,) = train_members(FlowAnalogues(), layout, days, extreme, plans, Training(device="cpu"))
    network = Network.restore(FlowAnalogues(), layout, member.weights)
    found = IntegratedGradients().explain(
        network, days.take([0, 1]), days.take([2]), seed=0, maps=True
    )
    assert abs(found.maps).sum(axis=0).min() > 0
    assert roc_auc_score(extreme[300:], network.log_odds(days)[300:]) > 0.9


def test_only_the_training_days_shape_the_weights():
    days, extreme = weather().take(np.arange(4000)), labels(ridge(weather()))
    days.fields[len(TRAIN) :] *= -2
    extreme[len(TRAIN) :] ^= True
    np.testing.assert_equal(fitted(days, extreme).weights, trained(ridge).weights)


def test_days_drawn_twice_are_not_taken_for_more_evidence():
    twice = fitted(weather(), labels(ridge(weather())), train=np.tile(TRAIN, 2))
    assert relative_error(twice.weights["pattern"], trained(ridge).weights["pattern"]) < 1e-4


@pytest.mark.parametrize("maps", [True, False])
def test_the_projected_path_integrals_are_autograds(maps):
    network, rng = trained(advection), np.random.default_rng(2)
    days, background = weather().take(TEST[:9]), weather().take(TRAIN[:20])
    weights = rng.dirichlet(np.ones(130)).astype(np.float32)
    paths = PathPoints(rng.integers(20, size=130), rng.random((9, 130), np.float32), weights)
    found = network.integrate(days, background, paths, maps=maps)
    expected = Passes(network.module).integrate(days, background, paths, maps)
    assert (found.maps is not None) == maps
    for part in ("scalars", "fields", "maps")[: 2 + maps]:
        assert relative_error(getattr(found, part), getattr(expected, part)) < 1e-4


@pytest.mark.parametrize(
    "masked",
    [np.s_[:, 1], np.s_[..., :COLUMN], np.s_[..., 5:], np.s_[:]],
    ids=["a field", "the west", "all near the site", "everything"],
)
def test_masked_cells_do_no_harm(masked):
    days = weather().take(np.arange(4000))
    days.fields[masked] = 0
    extreme = labels(ridge(weather()))
    rival = skill(fitted(days, extreme, Logistic()), ridge, days)
    assert skill(fitted(days, extreme), ridge, days) > rival - 0.02


def test_one_cell_far_from_the_site_and_no_scalars_are_enough():
    layout = Layout((), ("g500",), (20,), (-50,), (47, 6))
    cell = weather().fields[:, :1, ROW : ROW + 1, COLUMN : COLUMN + 1]
    days, extreme = Inputs(weather().scalars[:, :0], cell), labels(ridge(weather()))
    network = fitted(days, extreme, layout=layout)
    assert skill(network, ridge, days) > roc_auc_score(extreme[TEST], cell[TEST].ravel()) - 0.005


def test_it_does_not_matter_where_a_global_grid_is_cut():
    def log_odds(shift):
        lon = 360 / 37 * (np.arange(37) - shift)
        layout = replace(LAYOUT, lon=tuple(lon), site=(47, 360 / 37 * COLUMN - 360 * (shift > 0)))
        days = Inputs(weather().scalars, np.roll(weather().fields, shift, axis=-1))
        return fitted(days, labels(advection(weather())), layout=layout).log_odds(days.take(TEST))

    assert np.corrcoef(log_odds(0), log_odds(37 - COLUMN))[0, 1] > 0.999


def test_an_input_that_is_not_finite_is_named():
    days = weather().take(np.arange(4000))
    days.fields[7, 0, 0, 0] = np.nan
    with pytest.raises(DataError, match="position 7 are not finite"):
        fitted(days, labels(ridge(weather())))


def test_with_a_fixed_prior_the_regression_is_scikit_learns():
    rng = np.random.default_rng(3)
    columns, weight = rng.standard_normal((300, 12)), rng.uniform(0.5, 2, 300)
    extreme = columns[:, 0] + rng.logistic(size=300) > 0
    (found,) = regress([Group(columns, spread=0.3)], extreme.astype(float), weight)
    expected = LogisticRegression(C=0.3**2, fit_intercept=False, tol=1e-8)
    assert relative_error(found, expected.fit(columns, extreme, weight).coef_[0]) < 1e-3


def test_the_evidence_silences_a_useless_group_and_spares_a_useful_one():
    rng = np.random.default_rng(4)
    useful, useless = rng.standard_normal((2, 1500, 30))
    truth = rng.normal(0, 0.5, 30)
    extreme = (useful @ truth + rng.logistic(size=1500) > 0).astype(float)

    def coefficients(**prior):
        groups = [Group(each, 1, **prior) for each in (useful, useless)]
        return regress(groups, extreme, np.ones(1500))

    (kept, silenced), (_, noise) = coefficients(prior_weight=0.001), coefficients()
    assert relative_error(kept, truth) < 0.25
    assert np.linalg.norm(silenced) < np.linalg.norm(noise) / 2
