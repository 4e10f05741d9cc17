"""What follows a block's convolution: layer norm, widening, GELU, narrowing and the shortcut.

A tile goes through all of it in the first-level cache. No hidden value is kept: the backward pass
computes them again, which is quicker than fetching them.
"""

from typing import Any

import numpy as np

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.module import WIDTHS
from swelter_plugins.architectures.convnext.tuned.blocks import (
    accumulate_each,
    add_outer,
    copies,
    dot,
    load_channels,
)
from swelter_plugins.architectures.convnext.tuned.lanes import (
    AVX512,
    ROW,
    TILES,
    Width,
    accumulate,
    accumulators,
    at_least,
    at_most,
    fma,
    inlined,
    kernel,
    kernel_by_width,
    load,
    spread,
    store,
    summed,
    zeros,
)
from swelter_plugins.architectures.convnext.tuned.norms import standardise, standardise_backward

# With u = x * x, GELU(x) = x * (1/2 + x P(u) / Q(u)) and its slope is 1/2 + x R(u) / Q(u): a joint
# minimax fit on |x| <= 5.3, good to 3e-6, that meets both limits there. Highest power first.
GELU_EDGE = 5.3
P = (5.0625289e-08, 1.3811706e-05, 4.2173578e-04, 6.5461029e-03, 5.3077128e-02, 0.39893499)
R = (-5.7414185e-09, 2.0116033e-05, 1.3519348e-04, 1.3211533e-02, -2.6901269e-02, 0.79789639)
Q = (2.5190188e-06, 1.8060616e-04, 3.4214803e-03, 4.1379686e-02, 0.29968163, 1.0)
# Nearer to zero, shorter ones are as good, with no Q. Few hidden units of a trained network can
# leave the last of these ranges, and most of those on the finest grid cannot leave the first.
RANGES = (0.25, 0.6, 1.0)
P2, R2 = (-0.065629921, 0.3989257), (-0.26133704, 0.79781263)
P3, R3 = (0.009191333, -0.066329972, 0.39893286), (0.054189092, -0.26496542, 0.79784033)
P4 = (-9.5776784e-04, 9.8089502e-03, -6.6445797e-02, 0.39893900)
R4 = (-7.2579931e-03, 5.8249540e-02, -2.6553266e-01, 0.79785313)

Arrays = tuple[Floats, ...]
PARAMETERS = f"Tuple(({ROW}, {ROW}, f4[:, ::1], {ROW}, f4[:, ::1], {ROW}, {ROW}))"
"""The weight and bias of the norm, the widening layer and the narrowing one; the layer scale."""
SHARED = f"{TILES}, f4[:, ::1], {PARAMETERS}, f4[:, ::1], {TILES}"
NARROWED = 8 if AVX512 else 2
"""The most channels whose sums over the hidden units are kept in registers."""


@inlined
def gelu(x: Any, reach: float) -> tuple[Any, Any]:
    """Return the GELU and its slope of a vector that lies within ``reach`` of zero.

    The compiler drops whichever is not used.
    """
    u, ratio = x * x, x
    if reach <= RANGES[0]:
        p, r = fma(u, P2[0], P2[1]), fma(u, R2[0], R2[1])
    elif reach <= RANGES[1]:
        p, r = fma(fma(u, P3[0], P3[1]), u, P3[2]), fma(fma(u, R3[0], R3[1]), u, R3[2])
    elif reach <= RANGES[2]:
        p = fma(fma(fma(u, P4[0], P4[1]), u, P4[2]), u, P4[3])
        r = fma(fma(fma(u, R4[0], R4[1]), u, R4[2]), u, R4[3])
    else:
        bounded = at_most(at_least(x, -GELU_EDGE), GELU_EDGE)
        u = bounded * bounded
        q = fma(fma(fma(fma(fma(u, Q[0], Q[1]), u, Q[2]), u, Q[3]), u, Q[4]), u, Q[5])
        ratio = bounded / q
        p = fma(fma(fma(fma(fma(u, P[0], P[1]), u, P[2]), u, P[3]), u, P[4]), u, P[5])
        r = fma(fma(fma(fma(fma(u, R[0], R[1]), u, R[2]), u, R[3]), u, R[4]), u, R[5])
    return x * fma(ratio, p, 0.5), fma(ratio, r, 0.5)


@kernel(f"{PARAMETERS}, f4[:, ::1], f4[:, ::1], f8[::1]")
def fold(parameters: Arrays, widen: Floats, narrow: Floats, reach: Any) -> None:
    """Take the norm's weight and bias and the layer scale into two matrices ``(hidden, channel)``.

    Standardised channels sum to zero, so the last is left out, and its column of ``widen`` holds
    the bias. Their squares sum to at most their number, which bounds each unit's ``reach``.
    """
    gain, shift, first, first_bias, second, _, scale = parameters
    hidden, channels = first.shape
    for h in range(hidden):
        bias, plain, squares = np.float64(first_bias[h]), 0.0, 0.0
        for c in range(channels):
            weight = first[h, c] * gain[c]
            bias, plain, squares = (
                bias + first[h, c] * shift[c],
                plain + weight,
                squares + weight**2,
            )
            widen[h, c] = weight - first[h, -1] * gain[-1]
            narrow[h, c] = second[c, h] * scale[c]
        widen[h, -1] = bias
        reach[h] = abs(bias) + np.sqrt(abs(channels * squares - plain**2))


@kernel(f"{PARAMETERS}, f4[:, ::1], f4[:, ::1], {PARAMETERS}")
def unfold(parameters: Arrays, at_widen: Floats, at_narrow: Floats, of_parameters: Arrays) -> None:
    """Add the parameters' gradients, from what `backward` has accumulated for `fold`'s matrices."""
    gain, shift, first, _, second, second_bias, scale = parameters
    of_gain, of_shift, of_first, of_first_bias, of_second, of_second_bias, of_scale = of_parameters
    hidden, channels = first.shape
    for h in range(hidden):
        at_bias, at_last = summed(at_widen, h, channels - 1), np.float32(0)
        of_first_bias[h] += at_bias
        for c in range(channels):
            folded = summed(at_widen, h, c) if c < channels - 1 else at_last
            at_last -= folded
            of_first[h, c] += folded * gain[c] + at_bias * shift[c]
            of_gain[c] += folded * first[h, c]
            of_shift[c] += at_bias * first[h, c]
            folded = summed(at_narrow, h, c)
            of_second[c, h] += folded * scale[c]
            of_scale[c] += folded * second[c, h]
    for c in range(channels):
        folded = summed(at_narrow, hidden, c)
        of_second_bias[c] += folded * scale[c]
        of_scale[c] += folded * second_bias[c]


@inlined
def _channels(tiles: Floats, t: int, held: Any) -> Any:
    """Return a tile's channels: those held in registers or, where those are too few, a new load."""
    return held if AVX512 else load_channels(tiles, (t,), held)


@inlined
def _widened(widen: Floats, h: int, standard: Any) -> Any:
    """Return a hidden unit's input, given a tuple of the standardised channels."""
    return dot(widen, (h, 0), standard[:-1], spread(widen, (h, len(standard) - 1)))


@inlined
def _narrowed_back(narrow: Floats, h: int, at_branch: Any) -> Any:
    """Return the gradient at a hidden unit's output, given a tuple of those at the channels."""
    return dot(narrow, (h, 1), at_branch[1:], spread(narrow, (h, 0)) * at_branch[0])


@inlined
def _over_hidden(like: Any, matrix: Floats, c: int, hidden: Floats) -> Any:
    """Return some columns of ``(hidden, channel)``, from ``c`` on, times the first tile."""
    sums = copies(like, zeros())
    for h in range(len(matrix)):
        sums = add_outer(matrix, (h, c), load(hidden, (0, h)), sums)
    return sums


@kernel_by_width(f"{SHARED}, f4, {TILES}, {TILES}", WIDTHS)
def forward(
    width: Width,
    x: Floats,
    factors: Floats,
    parameters: Arrays,
    survival: Floats,
    scratch: Floats,
    epsilon: float,
    shortcut: Floats,
    out: Floats,
) -> None:
    """Set ``out = shortcut + survival * scale * narrow(GELU(widen(norm(x))))``.

    ``x`` is standardised in place. ``survival`` is stochastic depth's factor ``(group, lane)``, and
    ``scratch`` has two tiles of hidden units.
    """
    channels, tiles = len(width), x.shape[0]
    widen, narrow = np.empty_like(parameters[2]), np.empty_like(parameters[2])
    reach = np.empty(len(widen))
    fold(parameters, widen, narrow, reach)
    bias, cells = parameters[5] * parameters[6], tiles // survival.shape[0]
    for t in range(-1, tiles):
        if t + 1 < tiles:  # a tile ahead, so that nothing waits for the square root
            standardise(channels, x, t + 1, epsilon, factors)
        if t < 0:
            continue
        standard = load_channels(x, (t,), width)
        for h in range(len(widen)):
            store(scratch, (0, h), gelu(_widened(widen, h, _channels(x, t, standard)), reach[h])[0])
        survives, block = load(survival, (t // cells,)), width[:NARROWED]
        for first in range(0, channels, len(block)):
            branch = _over_hidden(block, narrow, first, scratch)
            for k in range(len(block)):
                c = first + k
                store(out, (t, c), fma(branch[k] + bias[c], survives, load(shortcut, (t, c))))


@kernel_by_width(f"{SHARED}, {TILES}, {PARAMETERS}", WIDTHS)
def backward(
    width: Width,
    x: Floats,
    factors: Floats,
    parameters: Arrays,
    survival: Floats,
    scratch: Floats,
    gradient: Floats,
    of_parameters: Arrays,
) -> None:
    """Replace ``x`` by its gradient, and add to ``of_parameters`` unless those are empty."""
    channels, tiles, training = len(width), x.shape[0], len(of_parameters[0]) > 0
    widen, narrow = np.empty_like(parameters[2]), np.empty_like(parameters[2])
    reach = np.empty(len(widen))
    fold(parameters, widen, narrow, reach)
    hidden, cells, ones = len(widen), tiles // survival.shape[0], zeros() + 1
    at_widen = accumulators(training * hidden, channels)
    at_narrow = accumulators(training * (hidden + 1), channels)
    by_channel, block = scratch[1:], width[:NARROWED]
    for t in range(tiles):
        survives = load(survival, (t // cells,))
        for c in range(channels):
            store(by_channel, (0, c), load(gradient, (t, c)) * survives)
        standard, at_branch = load_channels(x, (t,), width), load_channels(by_channel, (0,), width)
        if training:
            accumulate_each(at_narrow, (hidden,), ones, at_branch)
            for h in range(hidden):
                value, slope = gelu(_widened(widen, h, _channels(x, t, standard)), reach[h])
                back = _narrowed_back(narrow, h, _channels(by_channel, 0, at_branch)) * slope
                store(scratch, (0, h), back)
                accumulate_each(at_narrow, (h,), value, _channels(by_channel, 0, at_branch))
                accumulate_each(at_widen, (h,), back, _channels(x, t, standard)[:-1])
                accumulate(at_widen, h, channels - 1, back, ones)
        else:
            for h in range(hidden):
                slope = gelu(_widened(widen, h, _channels(x, t, standard)), reach[h])[1]
                back = _narrowed_back(narrow, h, _channels(by_channel, 0, at_branch)) * slope
                store(scratch, (0, h), back)
        for first in range(0, channels, len(block)):
            at_standard = _over_hidden(block, widen, first, scratch)
            for k in range(len(block)):
                store(by_channel, (0, first + k), at_standard[k])
        store(by_channel, (0, channels - 1), zeros())  # that column was the bias
        standardise_backward(channels, x, t, factors, by_channel, x)
    if training:
        unfold(parameters, at_widen, at_narrow, of_parameters)
