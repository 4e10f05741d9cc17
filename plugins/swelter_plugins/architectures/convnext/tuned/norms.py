"""Layer norm over the channels of ``(tile, channel, lane)``, and batch norm over its days.

A forward pass leaves the standardised values in place of its input. Parameters' gradients are
skipped if their arrays are empty.
"""

from typing import Any

import numpy as np

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.module import WIDTHS
from swelter_plugins.architectures.convnext.tuned.lanes import (
    LANES,
    ROW,
    TILES,
    Width,
    accumulate,
    accumulators,
    fma,
    inlined,
    kernel,
    kernel_by_width,
    load,
    spread,
    sqrt,
    store,
    summed,
    total,
    zeros,
)


@inlined
def standardise(channels: int, x: Floats, t: int, epsilon: float, factors: Floats) -> None:
    """Standardise one tile in place, keeping one over its standard deviation in ``factors``."""
    mean, variance = load(x, (t, 0)), zeros()
    for c in range(1, channels):
        mean = mean + load(x, (t, c))
    mean = mean * (1 / channels)
    for c in range(channels):
        deviation = load(x, (t, c)) - mean
        variance = fma(deviation, deviation, variance)
    factor = 1 / sqrt(fma(variance, 1 / channels, epsilon))
    store(factors, (t,), factor)
    for c in range(channels):
        store(x, (t, c), (load(x, (t, c)) - mean) * factor)


@inlined
def standardise_backward(
    channels: int, standard: Floats, t: int, factors: Floats, gradient: Floats, out: Floats
) -> None:
    """Carry the one tile of ``gradient`` back through `standardise`, to tile ``t`` of ``out``."""
    plain = load(gradient, (0, 0))
    weighted = plain * load(standard, (t, 0))
    for c in range(1, channels):
        plain = plain + load(gradient, (0, c))
        weighted = fma(load(gradient, (0, c)), load(standard, (t, c)), weighted)
    factor = load(factors, (t,))
    plain, weighted = plain * (-1 / channels), weighted * (-1 / channels)
    for c in range(channels):
        centred = load(gradient, (0, c)) + plain
        store(out, (t, c), factor * fma(load(standard, (t, c)), weighted, centred))


@kernel_by_width(f"{TILES}, {ROW}, {ROW}, f4, f4[:, ::1], {TILES}", (WIDTHS[0], WIDTHS[-1]))
def layer_norm(
    width: Width,
    x: Floats,
    weight: Floats,
    bias: Floats,
    epsilon: float,
    factors: Floats,
    out: Floats,
) -> None:
    """Normalise each tile."""
    for t in range(x.shape[0]):
        standardise(len(width), x, t, epsilon, factors)
        for c in range(len(width)):
            store(out, (t, c), fma(load(x, (t, c)), spread(weight, (c,)), spread(bias, (c,))))


@inlined
def weight_backward(
    weight: Floats, c: int, standard: Any, gradient: Any, sums: Floats, training: bool
) -> Any:
    """Return the gradient before a channel's weight; accumulate its and the bias's gradient."""
    if training:
        accumulate(sums, 0, c, gradient, standard)
        accumulate(sums, 1, c, gradient, zeros() + 1)
    return gradient * spread(weight, (c,))


@kernel_by_width(f"{TILES}, {ROW}, f4[:, ::1], {TILES}, {ROW}, {ROW}", (WIDTHS[0], WIDTHS[-1]))
def layer_norm_backward(
    width: Width,
    standard: Floats,
    weight: Floats,
    factors: Floats,
    gradient: Floats,
    of_weight: Floats,
    of_bias: Floats,
) -> None:
    """Carry a gradient back through `layer_norm` in place, and add the gradients."""
    scaled = np.empty((1, len(width), LANES), np.float32)
    sums, training = accumulators(2, len(width)), len(of_weight) > 0
    for t in range(standard.shape[0]):
        for c in range(len(width)):
            value, after = load(standard, (t, c)), load(gradient, (t, c))
            store(scaled, (0, c), weight_backward(weight, c, value, after, sums, training))
        standardise_backward(len(width), standard, t, factors, scaled, gradient)
    for c in range(len(of_weight)):
        of_weight[c] += summed(sums, 0, c)
        of_bias[c] += summed(sums, 1, c)


@kernel(f"{TILES}, f4[:, ::1], UniTuple({ROW}, 4), i8[::1], f4, f4, {ROW}, {TILES}")
def batch_norm(
    x: Floats,
    share: Floats,
    state: tuple[Floats, ...],
    batches: Any,
    epsilon: float,
    momentum: float,
    factors: Floats,
    out: Floats,
) -> None:
    """Normalise each channel, keeping one over its standard deviation in ``factors``.

    ``share (group, lane)`` is one over the batch's size in the lanes that hold a day, and else
    zero. If it is empty, the running statistics are used and left as they are.
    """
    weight, bias, running_mean, running_variance = state
    groups, channels, _ = x.shape
    batches[0] += share.shape[0] > 0
    for c in range(channels):
        mean, variance = running_mean[c], running_variance[c]
        if share.shape[0]:
            added = squared = zeros()
            for g in range(groups):
                added = fma(load(x, (g, c)), load(share, (g,)), added)
            mean = total(added)
            for g in range(groups):
                deviation = load(x, (g, c)) - mean
                squared = fma(deviation * deviation, load(share, (g,)), squared)
            variance = total(squared)
            running_mean[c] += momentum * (mean - running_mean[c])
            running_variance[c] += momentum * (variance / (1 - share[0, 0]) - running_variance[c])
        factors[c] = (variance + epsilon) ** -0.5
        for g in range(groups):
            standard = (load(x, (g, c)) - mean) * factors[c]
            store(x, (g, c), standard)
            store(out, (g, c), fma(standard, weight[c], bias[c]))


@kernel(f"{TILES}, f4[:, ::1], {ROW}, {ROW}, {TILES}, {ROW}, {ROW}")
def batch_norm_backward(
    standard: Floats,
    share: Floats,
    weight: Floats,
    factors: Floats,
    gradient: Floats,
    of_weight: Floats,
    of_bias: Floats,
) -> None:
    """Carry a gradient back through `batch_norm` in place, and in training add the gradients."""
    groups, channels, _ = gradient.shape
    for c in range(channels):
        plain = weighted = zeros()
        for g in range(share.shape[0]):
            plain = plain + load(gradient, (g, c))
            weighted = fma(load(gradient, (g, c)), load(standard, (g, c)), weighted)
        if share.shape[0]:
            of_weight[c] += total(weighted)
            of_bias[c] += total(plain)
        for g in range(groups):
            result = load(gradient, (g, c))
            if share.shape[0]:
                shared = fma(load(standard, (g, c)), total(weighted), total(plain))
                result = result - load(share, (g,)) * shared
            store(gradient, (g, c), result * (weight[c] * factors[c]))
