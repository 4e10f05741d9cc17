import dataclasses
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from timm.models.convnext import ConvNeXt
from torch import nn

from made_networks import UntunedConvNext, plan, planted, relative_error
from swelter.attribution.blocks import Training
from swelter.attribution.training import DivergenceError, resolve_device, train_members
from swelter.attribution.training.stacked import Stacked
from swelter.errors import DataError, PluginError, StudyError
from swelter.extension import Architecture
from swelter.extension.inputs import Inputs
from swelter.extension.networks.array_passes import ArrayPasses
from swelter.extension.networks.member import Member, Plan
from swelter.extension.networks.modules import CombinedModel
from swelter.extension.networks.network import Network
from swelter.extension.networks.passes import Passes
from swelter_plugins.architectures.convnext import ConvNext
from swelter_plugins.architectures.flow_analogues import FlowAnalogues
from swelter_plugins.architectures.logistic import Logistic
from swelter_plugins.architectures.logistic.passes import LinearPasses
from swelter_plugins.explainers.expected_gradients import ExpectedGradients

LAYOUT, INPUTS, EXTREME = planted()


class Perceptron(Architecture):
    name = "perceptron"
    dropout: float = 0

    def build(self, layout):
        cells = math.prod(layout.field_shape)
        trunk = nn.Sequential(nn.Flatten(), nn.Dropout(self.dropout), nn.Linear(cells, 4))
        return CombinedModel(trunk, 4, len(layout.scalars))


def train(plans, architecture=None, inputs=INPUTS, on_epoch=None, stacked=None, **settings):
    settings = Training(**{"epochs": 2, "device": "cpu", **settings})
    architecture = architecture or ConvNext()
    return train_members(
        architecture, LAYOUT, inputs, EXTREME, plans, settings, on_epoch, stacked=stacked
    )


def saved(member, folder):
    member.save(folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def assert_identical(one, other):
    assert one.history.equals(other.history)
    np.testing.assert_equal(one.weights, other.weights)


def test_the_loop_is_adamw_on_weighted_cross_entropy_as_torch_computes_them():
    days = np.arange(288)
    (member,) = train([plan(5, train=288)], Perceptron(), learning_rate=0.003, weight_decay=0.5)

    module = Network.untrained(Perceptron(), LAYOUT, seed=5).module.train()
    optimiser = torch.optim.AdamW(module.parameters(), lr=0.003, weight_decay=0.5)
    weight = math.sqrt(7 * (~EXTREME[days]).sum() / EXTREME[days].sum())
    criterion = nn.CrossEntropyLoss(torch.tensor([1, weight]))
    order = np.random.default_rng(5)
    for _ in range(member.best_epoch):
        for batch in order.permutation(days).reshape(-1, 32):
            output = module(torch.tensor(INPUTS.scalars[batch]), torch.tensor(INPUTS.fields[batch]))
            logits = torch.stack([torch.zeros_like(output), output], dim=1)
            optimiser.zero_grad()
            criterion(logits, torch.tensor(EXTREME[batch]).long()).backward()
            optimiser.step()
    for name, expected in module.state_dict().items():
        assert relative_error(member.weights[name], expected) < 1e-3, name


class DescendingArrays(LinearPasses):
    """Logistic regression by gradient descent, as an outside plugin may offer it."""

    solve = ArrayPasses.solve

    def forward(self, inputs, days):
        self.batch = inputs.take(days)
        return self.log_odds(inputs, days)

    def backward(self, slopes):
        self.gradients["scalars"] += slopes @ self.batch.scalars
        self.gradients["fields"] += np.tensordot(slopes, self.batch.fields, 1)
        self.gradients["intercept"] += slopes.sum()


class Descending(Architecture):
    name = "descending"

    def build(self, layout):
        module = Logistic().build(layout)
        module.register_forward_pre_hook(lambda module, _: IN_TRAINING_MODE.append(module.training))
        return module

    def array_passes(self):
        return DescendingArrays


IN_TRAINING_MODE = []


def test_array_passes_that_descend_are_trained_as_their_module_is_by_autograd():
    IN_TRAINING_MODE.clear()
    (arrays,) = train([plan(0)], Descending(), learning_rate=0.01)
    assert not any(IN_TRAINING_MODE)
    (module,) = train([plan(0)], Descending(), learning_rate=0.01, stacked=True)
    assert any(IN_TRAINING_MODE)
    assert arrays.history.train_loss[1] < 0.8 * arrays.history.train_loss[0]
    for name in ("scalars", "fields", "intercept"):
        assert relative_error(arrays.weights[name], module.weights[name]) < 1e-4


def test_convnext_starts_from_the_weights_that_timm_draws():
    torch.manual_seed(7)
    expected = ConvNeXt(2, 0, depths=(1, 2, 2, 1), dims=(4, 6, 6, 16)).state_dict()
    weights = Network.untrained(ConvNext(), LAYOUT, seed=7).weights
    for name, each in expected.items():
        np.testing.assert_array_equal(weights[f"trunk.{name}"], each)


@pytest.mark.parametrize("kind", [Logistic, FlowAnalogues])
def test_a_solved_network_is_the_same_through_arrays_and_through_torch(kind):
    (arrays,), (module,) = (train([plan(0)], kind(), stacked=each) for each in (False, True))
    np.testing.assert_equal(arrays.weights, module.weights)
    network = Network.restore(kind(), LAYOUT, arrays.weights)
    found, days = network.log_odds(INPUTS), INPUTS.take(slice(7))
    np.testing.assert_array_equal(network.log_odds(INPUTS, [399, 3]), found[[399, 3]])
    paths = ExpectedGradients(draws=9).paths(7, 400, np.random.default_rng(0))
    ours, autograd = network.integrate(days, INPUTS, paths, maps=True), Passes(network.module)
    assert relative_error(found, autograd.log_odds(INPUTS, np.arange(400))) < 1e-5
    for part, expected in vars(autograd.integrate(days, INPUTS, paths, maps=True)).items():
        assert relative_error(getattr(ours, part), expected) < 1e-4


def test_it_stops_after_its_patience_and_keeps_the_best_epoch_as_scikit_learn_scores_it():
    (member,) = train([plan(0)], epochs=75, patience=3, learning_rate=0.01)
    assert len(member.history) == member.best_epoch + 3 < 75

    log_odds = Network.restore(ConvNext(), LAYOUT, member.weights).log_odds(INPUTS)[300:]
    probability, truth = 1 / (1 + np.exp(-log_odds.astype(float))), EXTREME[300:]
    weight = np.where(truth, np.sqrt(7 * (1 / EXTREME[:300].mean() - 1)), 1)
    balance = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum())
    best = member.history.iloc[member.best_epoch - 1]
    assert best.validation_loss == pytest.approx(log_loss(truth, probability, sample_weight=weight))
    assert best.balanced_validation_loss == pytest.approx(
        log_loss(truth, probability, sample_weight=balance)
    )
    assert best.validation_balanced_accuracy == balanced_accuracy_score(truth, log_odds > 0)
    assert roc_auc_score(truth, log_odds) > 0.9


@pytest.mark.parametrize(
    "architecture", [ConvNext(), Perceptron(dropout=0.2)], ids=lambda a: a.name
)
def test_a_member_is_bit_identical_alone_among_twenty_or_beside_a_thread(architecture):
    plans = [plan(seed) for seed in range(20)]
    ensemble = train(plans, architecture, on_epoch=lambda *_: torch.rand(1))
    with ThreadPoolExecutor(2) as threads:
        alone = list(threads.map(lambda own: train([own], architecture)[0], plans[12:14]))
    assert_identical(alone[0], ensemble[12])
    assert_identical(alone[1], ensemble[13])
    assert len({member.history.train_loss[0] for member in ensemble}) == 20


@pytest.mark.slow
def test_another_process_with_other_threads_saves_the_same_bytes(tmp_path):
    script = """if True:
        import sys, pathlib, torch
        from made_networks import *
        torch.set_num_threads(4)
        for number, each in enumerate([ConvNext(), UntunedConvNext()]):
            (member,) = train_members(each, *planted(), [plan(3)], Training(epochs=2, device="cpu"))
            member.save(pathlib.Path(sys.argv[1], str(number)))
    """
    subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[1], check=True
    )
    for number, architecture in enumerate([ConvNext(), UntunedConvNext()]):
        (member,) = train([plan(3)], architecture)
        theirs = {file.name: file.read_bytes() for file in (tmp_path / str(number)).iterdir()}
        assert saved(member, tmp_path / "ours") == theirs
        assert_identical(Member.load(tmp_path / str(number)), member)


def test_the_callers_threads_and_random_stream_are_left_alone():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    train([plan(0)])
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)
    assert np.float32(1e-38) / np.float32(10) > 0


@pytest.mark.parametrize(
    "architecture", [ConvNext(), Perceptron(), Logistic()], ids=lambda a: a.name
)
def test_days_outside_the_plan_change_nothing_even_if_missing(architecture, tmp_path):
    own = Plan(0, np.r_[1:100, 1:100, 150:250], np.arange(300, 399))
    unused = np.setdiff1d(np.arange(400), np.r_[own.train, own.validation])
    spoilt = INPUTS.take(np.arange(400))
    spoilt.fields[unused] = spoilt.scalars[unused] = np.nan
    np.save(tmp_path / "fields.npy", spoilt.fields)
    mapped = Inputs(spoilt.scalars, np.load(tmp_path / "fields.npy", mmap_mode="r"))
    assert_identical(train([own], architecture, mapped)[0], train([own], architecture)[0])


@pytest.mark.parametrize(("days", "batch_size"), [(33, 32), (35, 2), (40, 4096), (100, 64)])
@pytest.mark.parametrize("architecture", [ConvNext(), Perceptron()], ids=lambda a: a.name)
def test_no_count_of_days_leaves_batch_norm_a_single_one(architecture, days, batch_size):
    (member,) = train([plan(0, train=days)], architecture, batch_size=batch_size)
    assert all(np.isfinite(each).all() for each in member.weights.values())


def test_on_epoch_sees_each_row_and_may_end_the_training():
    seen = []

    def prune(position, record):
        seen.append((position, record.epoch))
        if position == 1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train([plan(0), plan(1), plan(2)], on_epoch=prune)
    assert seen == [(0, 1), (0, 2), (1, 1)]


class TestStacked:
    """The path that a GPU takes, run on CPU tensors."""

    plans = (plan(0), plan(1, train=200), plan(2, train=257))

    @pytest.mark.parametrize("architecture", [Perceptron(), ConvNext()], ids=lambda a: a.name)
    def test_members_come_out_as_they_do_alone(self, architecture):
        # Stochastic depth draws differently, but acts on blocks that are still all but off.
        together = train(self.plans, architecture, stacked=True)
        for stacked, alone in zip(together, train(self.plans, architecture), strict=True):
            np.testing.assert_allclose(stacked.history, alone.history, rtol=1e-3)
            for name in ("joint.0.weight", "local.1.running_var", "local.1.num_batches_tracked"):
                assert relative_error(stacked.weights[name], alone.weights[name]) < 1e-3

    def test_a_stopped_member_takes_no_further_step(self, monkeypatch):
        days_seen, original = [], Stacked.__call__

        def counted(self, step):
            days_seen.extend(len(batch) for _, batch in step)
            return original(self, step)

        monkeypatch.setattr(Stacked, "__call__", counted)
        members = train(
            self.plans, Perceptron(), stacked=True, epochs=30, patience=1, learning_rate=0.003
        )
        epochs = [len(member.history) for member in members]
        assert len(set(epochs)) > 1
        assert sum(days_seen) == np.dot(epochs, [len(each.train) for each in self.plans])


class TestRefusals:
    def test_divergence_names_the_settings(self):
        with pytest.raises(DivergenceError, match=r"Lower training\.learning_rate \(now 1\)"):
            train([plan(0)], learning_rate=1, weight_decay=1e6)

    @pytest.mark.parametrize("architecture", [ConvNext(), Logistic()], ids=lambda a: a.name)
    def test_a_missing_input_is_not_called_divergence(self, architecture):
        spoilt = INPUTS.take(np.arange(400))
        spoilt.fields[17, 0, 0, 0] = np.nan
        with pytest.raises(DataError, match="position 17 are not finite"):
            train([plan(0)], architecture, spoilt)

    def test_one_class_is_not_enough(self):
        calm = dataclasses.replace(plan(0), validation=np.flatnonzero(~EXTREME)[:9])
        with pytest.raises(DataError, match="0 of a member's 9 validation days are extreme"):
            train([calm])

    @pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
    def test_a_gpu_that_is_not_there(self):
        assert resolve_device("auto") == "cpu"
        with pytest.raises(StudyError, match="finds no GPU"):
            resolve_device("cuda")

    def test_a_module_of_the_wrong_shape_is_blamed_on_its_plugin(self):
        class Column(Architecture):
            name = "column"

            def build(self, layout):
                module = Perceptron().build(layout)
                module.register_forward_hook(lambda _, __, output: output.unsqueeze(1))
                return module

        with pytest.raises(PluginError, match=r"'column' returned \(3, 1\) for 3 days"):
            train([plan(0)], Column())

    def test_weights_of_another_architecture(self):
        weights = Network.untrained(Perceptron(), LAYOUT, seed=0).weights
        with pytest.raises(PluginError, match="do not fit the architecture 'logistic'"):
            Network.restore(Logistic(), LAYOUT, weights)

    def test_fields_on_another_grid(self):
        turned = Inputs(INPUTS.scalars, INPUTS.fields.swapaxes(2, 3))
        with pytest.raises(ValueError, match="the layout has"):
            Network.untrained(ConvNext(), LAYOUT, seed=0).log_odds(turned)
