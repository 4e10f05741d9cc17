"""Kernels that mix the channels of a tile: linear layers and a block's perceptron.

An activation is ``(tile, channel, lane)``; a tile is one cell of one group of 32 days. Loops take
two rows at a time, so that each load serves two products; with an odd count, the last row is
computed twice. A bias or a gradient of length zero stands for none.
"""

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.tuned.lanes import (
    HALF,
    MATRIX,
    ROW,
    TILES,
    at_least,
    at_most,
    fma,
    kernel,
    load,
    load_half,
    spread,
    store,
    total,
    zeros,
    zeros_half,
)

CHUNK = 8
"""Tiles whose hidden values stay in the cache between one layer and the next."""

# With u = x * x, GELU(x) = x * (1/2 + x P(u) / Q(u)) and its slope is 1/2 + x R(u) / Q(u): a joint
# minimax fit on |x| <= 5.3, good to 3e-6, that meets both limits there. Highest power first.
GELU_EDGE = 5.3
P = (5.0625289e-08, 1.3811706e-05, 4.2173578e-04, 6.5461029e-03, 5.3077128e-02, 0.39893499)
R = (-5.7414185e-09, 2.0116033e-05, 1.3519348e-04, 1.3211533e-02, -2.6901269e-02, 0.79789639)
Q = (2.5190188e-06, 1.8060616e-04, 3.4214803e-03, 4.1379686e-02, 0.29968163, 1.0)


@kernel(f"{TILES}, {MATRIX}, {ROW}, {TILES}")
def linear(x: Floats, weight: Floats, bias: Floats, out: Floats) -> None:
    """Set ``out = weight @ x + bias``. With the weight transposed, this is the backward pass."""
    rows, columns = weight.shape
    for t in range(x.shape[0]):
        for a in range(0, rows, 2):
            b = min(a + 1, rows - 1)
            first = second = zeros()
            if bias.shape[0]:
                first, second = spread(bias, (a,)), spread(bias, (b,))
            for c in range(columns):
                value = load(x, (t, c))
                first = fma(spread(weight, (a, c)), value, first)
                second = fma(spread(weight, (b, c)), value, second)
            store(out, (t, a), first)
            store(out, (t, b), second)


@kernel(f"{TILES}, {TILES}, {MATRIX}, {ROW}")
def linear_gradients(x: Floats, slope: Floats, of_weight: Floats, of_bias: Floats) -> None:
    """Add the gradients of a linear layer's parameters, given its input and its output's slope."""
    rows, columns = of_weight.shape
    for start in range(0, x.shape[0], CHUNK):
        stop = min(start + CHUNK, x.shape[0])
        for a in range(of_bias.shape[0]):
            summed = zeros()
            for t in range(start, stop):
                summed = summed + load(slope, (t, a))
            of_bias[a] += total(summed)
        for c in range(0, columns, 2):
            d = min(c + 1, columns - 1)
            for a in range(0, rows, 2):
                b = min(a + 1, rows - 1)
                ac = ad = bc = bd = zeros_half()
                for t in range(start, stop):
                    for lane in (0, HALF):
                        xc, xd = load_half(x, (t, c, lane)), load_half(x, (t, d, lane))
                        upper = load_half(slope, (t, a, lane))
                        ac, ad = fma(upper, xc, ac), fma(upper, xd, ad)
                        lower = load_half(slope, (t, b, lane))
                        bc, bd = fma(lower, xc, bc), fma(lower, xd, bd)
                # All four are read before any is written, since rows and columns may coincide.
                of_weight[a, c], of_weight[a, d], of_weight[b, c], of_weight[b, d] = (
                    of_weight[a, c] + total(ac),
                    of_weight[a, d] + total(ad),
                    of_weight[b, c] + total(bc),
                    of_weight[b, d] + total(bd),
                )


@kernel(f"{TILES}, {TILES}")
def gelu(values: Floats, slopes: Floats) -> None:
    """Replace the values by their GELU, and write its slope unless ``slopes`` is empty."""
    for t in range(values.shape[0]):
        for c in range(values.shape[1]):
            x = at_most(at_least(load(values, (t, c)), -GELU_EDGE), GELU_EDGE)
            u = x * x
            q = fma(fma(fma(fma(fma(u, Q[0], Q[1]), u, Q[2]), u, Q[3]), u, Q[4]), u, Q[5])
            ratio = x / q
            p = fma(fma(fma(fma(fma(u, P[0], P[1]), u, P[2]), u, P[3]), u, P[4]), u, P[5])
            store(values, (t, c), load(values, (t, c)) * fma(ratio, p, 0.5))
            if slopes.shape[0]:
                r = fma(fma(fma(fma(fma(u, R[0], R[1]), u, R[2]), u, R[3]), u, R[4]), u, R[5])
                store(slopes, (t, c), fma(ratio, r, 0.5))


PERCEPTRON = f"Tuple(({MATRIX}, {ROW}, {MATRIX}, {ROW}, {ROW}))"
"""The weight and bias of the widening layer and of the narrowing one, and the layer scale."""
INNER = f"UniTuple({TILES}, 3)"
"""The hidden values, their slopes, and the branch before its layer scale."""
Arrays = tuple[Floats, ...]


@kernel(f"{TILES}, {TILES}, {PERCEPTRON}, f4[:, ::1], {INNER}, {TILES}")
def perceptron(
    x: Floats, shortcut: Floats, weights: Arrays, survival: Floats, inner: Arrays, out: Floats
) -> None:
    """Set ``out = shortcut + survival * scale * narrow(GELU(widen(x)))``.

    ``survival`` is stochastic depth's factor ``(group, lane)``. The hidden values and the branch
    have room for every tile if the weights' gradients are wanted, and else for one chunk.
    """
    widen, widen_bias, narrow, narrow_bias, scale = weights
    all_hidden, slopes, all_branch = inner
    cells = x.shape[0] // survival.shape[0]
    for start in range(0, x.shape[0], CHUNK):
        stop = min(start + CHUNK, x.shape[0])
        at = start % all_hidden.shape[0]
        hidden, branch = all_hidden[at : at + stop - start], all_branch[at : at + stop - start]
        linear(x[start:stop], widen, widen_bias, hidden)
        gelu(hidden, slopes[start:stop])
        linear(hidden, narrow, narrow_bias, branch)
        for t in range(start, stop):
            survives = load(survival, (t // cells,))
            for c in range(x.shape[1]):
                added = survives * load(branch, (t - start, c))
                store(branch, (t - start, c), added)
                store(out, (t, c), fma(added, spread(scale, (c,)), load(shortcut, (t, c))))


@kernel(
    f"{TILES}, {TILES}, {PERCEPTRON}, f4[:, ::1], {INNER}, UniTuple({TILES}, 2), {PERCEPTRON}, "
    f"{TILES}"
)
def perceptron_backward(
    x: Floats,
    slope: Floats,
    weights: Arrays,
    survival: Floats,
    inner: Arrays,
    scratch: Arrays,
    gradients: Arrays,
    out: Floats,
) -> None:
    """Carry the output's slope back to ``x``, and add the gradients unless they are empty."""
    widen, widen_bias, narrow, _, scale = weights
    of_widen, of_widen_bias, of_narrow, of_narrow_bias, of_scale = gradients
    hidden, hidden_slopes, branch = inner
    no_bias = widen_bias[:0]
    cells = x.shape[0] // survival.shape[0]
    for start in range(0, x.shape[0], CHUNK):
        stop = min(start + CHUNK, x.shape[0])
        at_hidden, at_branch = scratch[0][: stop - start], scratch[1][: stop - start]
        for t in range(start, stop):
            survives = load(survival, (t // cells,))
            for c in range(x.shape[1]):
                store(
                    at_branch, (t - start, c), load(slope, (t, c)) * survives * spread(scale, (c,))
                )
        linear(at_branch, narrow.T, no_bias, at_hidden)
        for t in range(stop - start):
            for c in range(at_hidden.shape[1]):
                store(
                    at_hidden, (t, c), load(at_hidden, (t, c)) * load(hidden_slopes, (start + t, c))
                )
        linear(at_hidden, widen.T, no_bias, out[start:stop])
        if of_scale.shape[0]:
            linear_gradients(x[start:stop], at_hidden, of_widen, of_widen_bias)
            linear_gradients(hidden[start:stop], at_branch, of_narrow, of_narrow_bias)
            for c in range(x.shape[1]):
                summed = zeros()
                for t in range(start, stop):
                    summed = fma(load(slope, (t, c)), load(branch, (t, c)), summed)
                of_scale[c] += total(summed)
