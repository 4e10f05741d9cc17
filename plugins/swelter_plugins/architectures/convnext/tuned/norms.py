"""Layer norm over the channels of ``(tile, channel, lane)``, and batch norm over its days.

A forward pass leaves the standardised values in place of its input, and a backward pass turns the
output's slope into the input's in place. Gradients of length zero are not wanted.
"""

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.tuned.lanes import (
    ROW,
    TILES,
    fma,
    kernel,
    load,
    spread,
    sqrt,
    store,
    total,
    zeros,
)

CHUNK = 16
"""Tiles that stay in the cache while each of their channels is summed in turn."""


@kernel(f"{TILES}, {ROW}, {ROW}, f4, f4[:, ::1], {TILES}")
def layer_norm(
    x: Floats, weight: Floats, bias: Floats, epsilon: float, factors: Floats, out: Floats
) -> None:
    """Normalise each tile, keeping one over its standard deviation in ``factors``."""
    tiles, channels, _ = x.shape
    share = 1 / channels
    for t in range(tiles):
        mean = variance = zeros()
        for c in range(channels):
            mean = mean + load(x, (t, c))
        mean = mean * share
        for c in range(channels):
            deviation = load(x, (t, c)) - mean
            variance = fma(deviation, deviation, variance)
        factor = 1 / sqrt(fma(variance, share, epsilon))
        store(factors, (t,), factor)
        for c in range(channels):
            standard = (load(x, (t, c)) - mean) * factor
            store(x, (t, c), standard)
            store(out, (t, c), fma(standard, spread(weight, (c,)), spread(bias, (c,))))


@kernel(f"{TILES}, {TILES}, {ROW}, {ROW}")
def norm_gradients(standard: Floats, slope: Floats, of_weight: Floats, of_bias: Floats) -> None:
    """Add the gradients of either norm's weight and bias."""
    tiles, channels, _ = slope.shape
    for start in range(0, tiles, CHUNK):
        for c in range(channels):
            weighted = plain = zeros()
            for t in range(start, min(start + CHUNK, tiles)):
                plain = plain + load(slope, (t, c))
                weighted = fma(load(slope, (t, c)), load(standard, (t, c)), weighted)
            of_weight[c] += total(weighted)
            of_bias[c] += total(plain)


@kernel(f"{TILES}, {ROW}, f4[:, ::1], {TILES}")
def layer_norm_backward(standard: Floats, weight: Floats, factors: Floats, slope: Floats) -> None:
    """Carry a slope back through `layer_norm`."""
    tiles, channels, _ = slope.shape
    share = -1 / channels
    for t in range(tiles):
        plain = weighted = zeros()
        for c in range(channels):
            scaled = load(slope, (t, c)) * spread(weight, (c,))
            plain, weighted = plain + scaled, fma(scaled, load(standard, (t, c)), weighted)
        plain, weighted, factor = plain * share, weighted * share, load(factors, (t,))
        for c in range(channels):
            centred = fma(load(slope, (t, c)), spread(weight, (c,)), plain)
            store(slope, (t, c), factor * fma(load(standard, (t, c)), weighted, centred))


@kernel(f"{TILES}, f4[:, ::1], UniTuple({ROW}, 4), f4, f4, {ROW}, {TILES}")
def batch_norm(
    x: Floats,
    share: Floats,
    state: tuple[Floats, ...],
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
    for c in range(channels):
        mean, variance = running_mean[c], running_variance[c]
        if share.shape[0]:
            summed = squared = zeros()
            for g in range(groups):
                summed = fma(load(x, (g, c)), load(share, (g,)), summed)
            mean = total(summed)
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


@kernel(f"{TILES}, f4[:, ::1], {ROW}, {ROW}, {TILES}")
def batch_norm_backward(
    standard: Floats, share: Floats, weight: Floats, factors: Floats, slope: Floats
) -> None:
    """Carry a slope back through `batch_norm`."""
    groups, channels, _ = slope.shape
    for c in range(channels):
        plain = weighted = zeros()
        for g in range(share.shape[0]):
            plain = plain + load(slope, (g, c))
            weighted = fma(load(slope, (g, c)), load(standard, (g, c)), weighted)
        for g in range(groups):
            own = load(slope, (g, c))
            if share.shape[0]:
                shared = fma(load(standard, (g, c)), total(weighted), total(plain))
                own = own - load(share, (g,)) * shared
            store(slope, (g, c), own * (weight[c] * factors[c]))
