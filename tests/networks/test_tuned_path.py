"""The kernels against timm's module under autograd, in double precision."""

import copy

import numba
import numpy as np
import pytest
import torch
from timm.layers import DropPath
from timm.models.convnext import ConvNeXt

from made_networks import UntunedConvNext, planted, relative_error, trained
from swelter.extension.inputs import Inputs, PathPoints
from swelter.extension.networks.network import Network
from swelter_plugins.architectures.convnext import ConvNext
from swelter_plugins.architectures.convnext.tuned import lanes, paths, perceptron
from swelter_plugins.architectures.convnext.tuned.passes import TunedPasses
from swelter_plugins.explainers.expected_gradients import ExpectedGradients

TOLERANCE = 1e-4
SIZES = [((2, 6, 9), 2), ((1, 1, 1), 1), ((7, 37, 19), 0), ((1, 3, 70), 3), ((3, 58, 125), 2)]


def exact(inputs, days):
    return [torch.tensor(each[days]).double() for each in (inputs.scalars, inputs.fields)]


def descending(network):
    torch.manual_seed(0)
    return TunedPasses(copy.deepcopy(network.module), network.layout)


def test_a_change_to_the_module_reaches_the_kernels():
    network, inputs = trained()
    network = Network.restore(ConvNext(), network.layout, network.weights)
    before = network.log_odds(inputs)
    network.module.joint[-1].bias.data += 1
    np.testing.assert_allclose(network.log_odds(inputs), before + 1, atol=1e-5)


def test_the_kernels_refuse_a_module_in_double_precision():
    network, inputs = trained()
    network = Network.restore(ConvNext(), network.layout, network.weights)
    network.module.double()
    with pytest.raises(TypeError, match="contiguous float32"):
        network.log_odds(inputs)


def test_the_trunk_is_timms_and_runs_tuned_by_default():
    network, _ = trained()
    assert type(network.module.trunk) is ConvNeXt
    assert 10_000 < sum(each.numel() for each in network.module.parameters()) < 12_000
    assert type(ConvNext().passes(network.module, network.layout, "cpu")) is TunedPasses


def test_a_subclass_that_builds_something_else_is_not_given_the_kernels():
    class WithTanh(ConvNext):
        def build(self, layout):
            module = super().build(layout)
            module.trunk.stem.append(torch.nn.Tanh())
            return module

    layout, inputs, _ = planted(days=5)
    network = Network.untrained(WithTanh(), layout, seed=0)
    expected = network.module(torch.tensor(inputs.scalars), torch.tensor(inputs.fields))
    assert relative_error(network.log_odds(inputs), expected.detach()) < 1e-6


@pytest.mark.parametrize(("shape", "scalars"), SIZES)
def test_predictions_match_timm(shape, scalars):
    network, inputs = trained(shape, scalars)
    days = np.arange(300, 337)
    with torch.no_grad():
        reference, given = copy.deepcopy(network.module).double(), exact(inputs, days)
        log_odds, embedding = reference(*given), reference.encode(given[1])
    assert relative_error(network.log_odds(inputs.take(days)), log_odds) < TOLERANCE
    assert relative_error(network.encode(inputs.fields[days]), embedding) < TOLERANCE


@pytest.mark.parametrize(("shape", "scalars"), SIZES)
def test_a_training_step_matches_timm_in_every_gradient(shape, scalars):
    network, inputs = trained(shape, scalars)
    tuned, reference = descending(network), copy.deepcopy(network.module).double()
    random = np.random.default_rng(1)
    days, gradients = random.choice(300, 41), random.standard_normal(41, np.float32)

    found = tuned.forward(inputs, days)
    tuned.backward(gradients)

    survival = torch.tensor(tuned.latest.survival).flatten(1)[:, : len(days)]
    assert (survival == 0).any()
    blocks = [block for stage in reference.trunk.stages for block in stage.blocks]
    for block, factors in zip(blocks, survival, strict=True):
        block.drop_path.forward = lambda x, factors=factors: x * factors.view(-1, 1, 1, 1)
    expected = reference.train()(*exact(inputs, days))
    expected.backward(torch.tensor(gradients))

    assert relative_error(found, expected.detach()) < TOLERANCE
    for name, parameter in reference.named_parameters():
        scale = parameter.grad.norm()
        if (scalars, name) == (1, "local.0.weight"):  # batch norm cancels a lone weight
            scale = reference.local[1].weight.grad.norm()
        error = tuned.module.get_parameter(name).grad - parameter.grad
        assert error.norm() < TOLERANCE * scale, name
    for name, statistic in reference.named_buffers():
        assert relative_error(tuned.weights[name], statistic) < TOLERANCE, name


def test_blocks_are_dropped_at_timms_rates_and_rescaled():
    network, inputs = trained()
    tuned, module = descending(network), network.module
    tuned.forward(inputs, np.arange(4096) % 400)
    survival = tuned.latest.survival.reshape(6, -1)
    rates = [0] + [each.drop_prob for each in module.modules() if isinstance(each, DropPath)]
    assert rates[-1] == pytest.approx(0.05)
    assert (survival == 0).mean(axis=1) == pytest.approx(rates, abs=0.01)
    assert survival.max(axis=1) == pytest.approx(1 / (1 - np.array(rates)))


@pytest.mark.parametrize(("shape", "scalars"), SIZES)
def test_path_integrals_match_autograd(shape, scalars, monkeypatch):
    monkeypatch.setattr(paths, "VALUES_KEPT", 2**17)  # the largest grid takes several rounds
    network, inputs = trained(shape, scalars)
    general = Network.restore(UntunedConvNext(), network.layout, network.weights)
    days, background = inputs.take(slice(300, 335)), inputs.take(slice(2))
    drawn = ExpectedGradients(draws=3).paths(35, 2, np.random.default_rng(0))
    found = network.integrate(days, background, drawn, maps=True)
    expected = general.integrate(days, background, drawn, maps=True)
    for part in ("scalars", "fields", "maps"):
        assert relative_error(getattr(found, part), getattr(expected, part)) < TOLERANCE, part

    totals = network.integrate(days, background, drawn, maps=False)
    assert totals.maps is None
    np.testing.assert_array_equal(totals.fields, found.fields)


def test_the_totals_of_a_few_days_match_autograd_with_the_draws_in_the_lanes():
    network, inputs = trained()
    general = Network.restore(UntunedConvNext(), network.layout, network.weights)
    days, background = inputs.take([300, 310]), inputs.take(slice(20))
    drawn = ExpectedGradients(draws=45).paths(2, 20, np.random.default_rng(0))
    found, expected = (n.integrate(days, background, drawn, maps=False) for n in (network, general))
    assert relative_error(found.scalars, expected.scalars) < TOLERANCE
    assert relative_error(found.fields, expected.fields) < TOLERANCE


@pytest.mark.parametrize("architecture", [ConvNext(), UntunedConvNext()], ids=["tuned", "timm"])
@pytest.mark.parametrize("shape", [(2, 6, 9), (3, 58, 125)])
def test_every_cell_reaches_the_output_even_before_training(architecture, shape):
    layout, inputs, _ = planted(shape, days=2)
    network = Network.untrained(architecture, layout, seed=0)
    one_point = PathPoints(np.array([0]), np.ones((1, 1), np.float32), np.ones(1, np.float32))
    found = network.integrate(inputs.take([0]), inputs.take([1]), one_point, maps=True)
    # Through the shortcuts, not just the blocks, whose layer scale starts at a millionth.
    by_patch = np.abs(found.maps[0]).max(axis=0)
    assert (by_patch > 1e-6 * by_patch.max()).all()


def test_a_days_value_does_not_depend_on_the_batch():
    network, inputs = trained()
    together = network.log_odds(inputs)
    for days in ([7], [399, 0, 0, 31], np.arange(400)[::-3]):
        np.testing.assert_array_equal(network.log_odds(inputs.take(days)), together[days])
        np.testing.assert_array_equal(network.log_odds(inputs, days), together[days])
    np.testing.assert_array_equal(
        network.head(inputs.scalars, network.encode(inputs.fields)), together
    )


def test_double_precision_and_strided_inputs_give_the_same():
    network, inputs = trained()
    awkward = Inputs(inputs.scalars.astype(float), np.asfortranarray(inputs.fields))
    np.testing.assert_array_equal(network.log_odds(awkward), network.log_odds(inputs))


def test_a_missing_input_gives_a_missing_answer_for_that_day_only():
    network, inputs = trained()
    days = inputs.take(np.arange(4))
    days.fields[1, 1, 5, 8] = days.scalars[2, 0] = np.nan
    assert np.isnan(network.log_odds(days)).tolist() == [False, True, True, False]
    days.fields[1, 0, 0, 0] = np.nan  # in memory, right after the first day's last cell
    assert np.isfinite(network.log_odds(days)[0])


@numba.njit
def gelu(values, slopes, reach):
    for row in range(len(values)):
        value, slope = perceptron.gelu(lanes.load(values, (row,)), reach)
        lanes.store(values, (row,), value)
        lanes.store(slopes, (row,), slope)


@pytest.mark.parametrize("edge", [*perceptron.RANGES, 30.0])
def test_gelu_and_its_slope_are_within_four_millionths(edge):
    x = torch.linspace(-edge, edge, 32 * 4096).double().requires_grad_()
    expected = torch.nn.functional.gelu(x)
    expected.sum().backward()
    values = x.detach().float().numpy().reshape(-1, 32)
    slopes = np.empty_like(values)
    gelu(values, slopes, edge)
    np.testing.assert_allclose(values.ravel(), expected.detach(), atol=4e-6)
    np.testing.assert_allclose(slopes.ravel(), x.grad, atol=4e-6)


def test_the_reach_that_chooses_a_gelu_is_the_furthest_that_a_unit_can_get():
    random = np.random.default_rng(0)
    shapes = 6, 6, (500, 6), 500, (6, 500), 6, 6
    parameters = tuple(0.45 * random.standard_normal(shape, np.float32) for shape in shapes)
    gain, shift, weight, bias = parameters[:4]
    reach = np.empty(500)
    perceptron.fold(parameters, np.empty_like(weight), np.empty_like(weight), reach)
    # A unit is furthest from zero where the input lies along its weights, one way or the other.
    worst = torch.nn.functional.layer_norm(torch.tensor(weight * gain), (6,), eps=0).numpy()
    reached = [((sign * worst * gain + shift) * weight).sum(axis=1) + bias for sign in (1, -1)]
    np.testing.assert_allclose(reach, np.abs(reached).max(axis=0), rtol=1e-4)
