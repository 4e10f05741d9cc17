"""Inputs with a planted rule, and networks trained on them."""

import functools

import numpy as np

from swelter.attribution.blocks import Training
from swelter.attribution.training import train_members
from swelter.extension import Architecture
from swelter.extension.inputs import Inputs, Layout
from swelter.extension.networks.member import Plan
from swelter.extension.networks.network import Network
from swelter_plugins.architectures.convnext import ConvNext


class UntunedConvNext(ConvNext):
    """The same module through torch's own kernels and autograd."""

    passes = Architecture.passes


def planted(shape=(2, 6, 9), scalars=2, days=400):
    """Return a layout, inputs, and labels set by the first field's mean and the first scalar."""
    random = np.random.default_rng(0)
    names = tuple(f"s{i}" for i in range(scalars)), tuple(f"f{i}" for i in range(shape[0]))
    layout = Layout(*names, tuple(range(shape[1])), tuple(range(shape[2])), (0, 0))
    weather = random.standard_normal((days, shape[0], 1, 1), np.float32)
    fields = weather + random.standard_normal((days, *shape), np.float32)
    inputs = Inputs(random.standard_normal((days, scalars), np.float32), fields)
    heat = 2 * weather[:, 0, 0, 0] + inputs.scalars[:, :1].sum(axis=1)
    return layout, inputs, heat + random.standard_normal(days) / 2 > 1.5


def plan(seed, train=300, days=400):
    return Plan(seed, np.arange(train), np.arange(300, days))


@functools.cache
def trained(shape=(2, 6, 9), scalars=2):
    """Return a convnext that has moved far from its start, where its blocks are all but off."""
    layout, inputs, extreme = planted(shape, scalars)
    settings = Training(epochs=6, learning_rate=0.01, device="cpu")
    (member,) = train_members(ConvNext(), layout, inputs, extreme, [plan(0)], settings)
    return Network.restore(ConvNext(), layout, member.weights), inputs


def relative_error(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected) if found.size else 0
