"""What can be held of the GPU's path without one."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock, Timeout

from made_networks import UntunedConvNext, plan, planted
from swelter.attribution.blocks import Training
from swelter.attribution.training import train_members
from swelter.errors import StudyError
from swelter.extension.networks.architecture import device_for
from swelter.extension.networks.passes import Passes
from swelter.extension.networks.runtime import resolve_device, using
from swelter_plugins.architectures.convnext import ConvNext
from swelter_plugins.architectures.flow_analogues import FlowAnalogues
from swelter_plugins.architectures.logistic import Logistic

LAYOUT, INPUTS, EXTREME = planted()


@pytest.fixture
def card(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="a"))


class Counting(torch.nn.Module):
    rows = 0

    def forward(self, scalars, fields):
        self.rows += len(scalars)
        return scalars[:, 0]


def test_a_gpu_is_given_only_the_days_that_are_asked_for():
    passes = Passes(Counting(), "cuda")
    passes.tensor = torch.tensor
    np.testing.assert_array_equal(passes.log_odds(INPUTS, np.arange(9)), INPUTS.scalars[:9, 0])
    assert passes.module.rows == 9


def test_a_gpu_is_used_in_turn_and_at_full_precision(card, tmp_path):
    with using("cuda"), using("cuda"), ThreadPoolExecutor() as other:
        assert torch.backends.cudnn.deterministic
        assert not torch.backends.cudnn.allow_tf32
        (path,) = tmp_path.glob("*.lock")
        assert isinstance(other.submit(FileLock(path).acquire, 0).exception(), Timeout)
    assert not torch.backends.cudnn.deterministic
    with FileLock(path, timeout=0):
        pass


def test_lack_of_memory_is_not_blamed_on_the_architecture(card):
    def exhaust(module, inputs):
        if module.training:
            raise torch.OutOfMemoryError

    class Large(UntunedConvNext):
        def build(self, layout):
            module = super().build(layout)
            module.register_forward_pre_hook(exhaust)
            return module

    settings, plans = Training(device="cpu"), [plan(0), plan(1)]
    with pytest.raises(StudyError, match="too little free memory"), using("cuda"):
        train_members(Large(), LAYOUT, INPUTS, EXTREME, plans, settings, stacked=True)


@pytest.mark.parametrize(
    ("architecture", "shape", "expected"),
    [
        (ConvNext(), (2, 6, 9), ["cpu", "cpu"]),
        (ConvNext(), (3, 58, 125), ["cpu", "auto"]),
        (FlowAnalogues(), (3, 58, 125), ["cpu", "cpu"]),
        (Logistic(), (3, 58, 125), ["cpu", "cpu"]),
    ],
)
def test_auto_leaves_to_a_gpu_only_what_it_does_faster(architecture, shape, expected):
    layout, works = planted(shape, days=1)[0], ("training", "explaining")
    assert [device_for(work, "auto", architecture, layout) for work in works] == expected
    assert {device_for(work, "cuda", architecture, layout) for work in works} == {"cuda"}


def test_convnext_trains_on_the_processor_beside_a_gpu(monkeypatch):
    data = ConvNext(), LAYOUT, INPUTS, EXTREME, [plan(0)]
    (expected,) = train_members(*data, Training(epochs=1, device="cpu"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("shutil.which", lambda name: name)
    assert resolve_device("auto") == "cuda"
    (found,) = train_members(*data, Training(epochs=1))
    np.testing.assert_equal(found.weights, expected.weights)
