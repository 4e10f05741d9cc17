import numpy as np
import pytest

from made_networks import planted, relative_error, trained
from swelter.extension.inputs import PathPoints
from swelter.extension.networks.network import Network
from swelter_plugins.architectures.logistic import Logistic
from swelter_plugins.explainers.expected_gradients import ExpectedGradients
from swelter_plugins.explainers.shap_gradient import ShapGradient

DAYS, BACKGROUND = slice(300, 332), slice(200)


def explain(explainer, seed=0, days=DAYS, scalars=2):
    network, inputs = trained(scalars=scalars)
    return explainer.explain(
        network, inputs.take(days), inputs.take(BACKGROUND), seed=seed, maps=True
    )


def totals(attribution):
    return np.hstack([attribution.scalars, attribution.fields])


@pytest.fixture(scope="module")
def reference():
    return explain(ExpectedGradients(draws=20_000), seed=99)


@pytest.fixture(scope="module")
def by_shap():
    return explain(ShapGradient())


def errors(found, reference):
    """Mean absolute errors of totals and maps; the draws' tails are too heavy for squares."""
    return [
        np.abs(totals(found) - totals(reference)).mean(),
        np.abs(found.maps - reference.maps).mean(),
    ]


def along(origins, fractions, days=DAYS):
    network, inputs = trained()
    paths = PathPoints(np.array(origins), np.float32(fractions), np.full(200, 1 / 200, np.float32))
    return network.integrate(inputs.take(days), inputs.take(BACKGROUND), paths, maps=True)


@pytest.fixture(scope="module")
def errors_of_independent_draws(reference):
    """What shap's estimator gives over many seeds, computed by the tuned path."""
    random = np.random.default_rng(0)
    repeats = (along(random.integers(200, size=200), random.random((32, 200))) for _ in range(50))
    return np.array([errors(each, reference) for each in repeats])


def test_given_shaps_own_draws_the_values_are_shaps(by_shap):
    stream = np.random.RandomState(np.random.default_rng(0).integers(2**32))
    differences = []
    for day in range(5):
        origins, fractions = zip(
            *((stream.choice(200), stream.uniform()) for _ in range(200)), strict=True
        )
        ours = along(origins, [fractions], days=[DAYS.start + day])
        differences.append(relative_error(ours.maps[0], by_shap.maps[day]))
        differences.append(relative_error(totals(ours)[0], totals(by_shap)[day]))
    assert np.median(differences) < 1e-4  # rounding may put a draw on a ReLU's other side


def test_shap_agrees_within_its_sampling_error(reference, by_shap, errors_of_independent_draws):
    usual, spread = (
        errors_of_independent_draws.mean(axis=0),
        errors_of_independent_draws.std(axis=0),
    )
    assert (errors(by_shap, reference) < usual + 4 * spread).all()


def test_the_error_at_200_draws_is_no_larger_than_shaps(reference, errors_of_independent_draws):
    ours = [errors(explain(ExpectedGradients(), seed), reference) for seed in range(50)]
    assert (np.mean(ours, axis=0) < errors_of_independent_draws.mean(axis=0)).all()


def test_many_draws_add_up_to_the_log_odds_less_the_backgrounds(reference):
    network, inputs = trained()
    log_odds = network.log_odds(inputs)
    change = log_odds[DAYS] - log_odds[BACKGROUND].mean()
    residual = totals(reference).sum(axis=1) - change
    assert np.median(np.abs(residual / change)) < 0.05
    assert relative_error(reference.maps.sum(axis=(2, 3)), reference.fields) < 1e-4


@pytest.mark.parametrize("draws", [30, 47])
def test_a_linear_model_gets_its_exact_values_once_every_background_day_is_drawn(draws):
    layout, inputs, _ = planted()
    network = Network.untrained(Logistic(), layout, seed=0)
    days, background = inputs.take(slice(30, 330)), inputs.take(slice(30))
    found = ExpectedGradients(draws=draws).explain(network, days, background, seed=0, maps=True)
    maps = network.weights["fields"] * (days.fields - background.fields.mean(axis=0))
    scalars = network.weights["scalars"] * (days.scalars - background.scalars.mean(axis=0))
    assert relative_error(found.maps, maps) < 1e-5
    assert relative_error(found.scalars, scalars) < 1e-5


@pytest.mark.parametrize("scalars", [2, 0])
@pytest.mark.parametrize("explainer", [ExpectedGradients, ShapGradient])
def test_the_seed_alone_decides_the_values(explainer, scalars):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (explain(explainer(draws=5), s, slice(2), scalars) for s in (1, 1, 2))
    assert first.scalars.shape == (2, scalars)
    np.testing.assert_array_equal(first.maps, again.maps)
    assert not np.array_equal(first.maps, other.maps)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
