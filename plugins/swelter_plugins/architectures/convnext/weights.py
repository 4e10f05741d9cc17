"""The network's sizes, and its untrained weights as timm and torch would draw them."""

from itertools import pairwise

import numpy as np

from swelter.extension.inputs import Layout
from swelter.extension.networks.member import Weights
from swelter.extension.networks.modules import JOINT_WIDTHS, SCALAR_WIDTHS

PATCH = 4
DEPTHS = (1, 2, 2, 1)
WIDTHS = (4, 6, 6, 16)
STOCHASTIC_DEPTH = 0.05

# timm's and torch's defaults, which the tests hold these to.
KERNEL, WIDENING, LAYER_SCALE, TRUNK_SPREAD = 7, 4, 1e-6, 0.02
LAYER_NORM_EPSILON, BATCH_NORM_EPSILON, MOMENTUM = 1e-6, 1e-5, 0.1
STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


def initial_weights(layout: Layout, random: np.random.Generator) -> Weights:
    """Return the ``state_dict`` of an untrained `module.combined_model`."""
    weights: Weights = {}

    def add(layer: str, **arrays: np.ndarray) -> None:
        weights.update({f"{layer}.{k}": each.astype(np.float32) for k, each in arrays.items()})

    def norm(layer: str, width: int) -> None:
        add(layer, weight=np.ones(width), bias=np.zeros(width))

    def in_trunk(layer: str, *shape: int) -> None:
        add(layer, weight=random.normal(0, TRUNK_SPREAD, shape), bias=np.zeros(shape[0]))

    def uniform(inputs: int, *shape: int) -> np.ndarray:
        return random.uniform(-1, 1, shape) / np.sqrt(inputs)

    in_trunk("trunk.stem.0", WIDTHS[0], len(layout.fields), PATCH, PATCH)
    norm("trunk.stem.1", WIDTHS[0])
    for stage, (depth, width) in enumerate(zip(DEPTHS, WIDTHS, strict=True)):
        if stage:
            norm(f"trunk.stages.{stage}.downsample.0", WIDTHS[stage - 1])
            in_trunk(f"trunk.stages.{stage}.downsample.1", width, WIDTHS[stage - 1], 2, 2)
        for block in (f"trunk.stages.{stage}.blocks.{number}" for number in range(depth)):
            add(block, gamma=np.full(width, LAYER_SCALE))
            in_trunk(f"{block}.conv_dw", width, 1, KERNEL, KERNEL)
            norm(f"{block}.norm", width)
            in_trunk(f"{block}.mlp.fc1", WIDENING * width, width)
            in_trunk(f"{block}.mlp.fc2", width, WIDENING * width)
    norm("trunk.head.norm", WIDTHS[-1])

    local = (len(layout.scalars), *SCALAR_WIDTHS) if layout.scalars else (0,)
    for number, (before, after) in enumerate(pairwise(local)):
        add(f"local.{3 * number}", weight=uniform(before, after, before))
        norm(layer := f"local.{3 * number + 1}", after)
        add(layer, running_mean=np.zeros(after), running_var=np.ones(after))
        weights[f"{layer}.num_batches_tracked"] = np.zeros((), np.int64)
    for number, (before, after) in enumerate(pairwise((local[-1] + WIDTHS[-1], *JOINT_WIDTHS, 1))):
        weight, bias = uniform(before, after, before), uniform(before, after)
        add(f"joint.{2 * number}", weight=weight, bias=bias)
    return weights
