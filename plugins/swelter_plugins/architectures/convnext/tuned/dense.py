"""Linear layers, which mix the channels of a tile.

An activation is ``(tile, channel, lane)``; a tile is one cell of one group of 32 days. Loops take
several rows at a time, which share each load; the last block may overlap the one before.
A bias or a gradient of length zero stands for none.
"""

from typing import Any

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.tuned.blocks import add_outer, copies
from swelter_plugins.architectures.convnext.tuned.lanes import (
    HALF,
    MATRIX,
    ROW,
    SUMS,
    TILES,
    fma,
    inlined,
    kernel,
    load,
    load_half,
    store,
    total,
    zeros,
    zeros_half,
)

CHUNK = 8
"""Tiles that stay in the cache while each weight's gradient is summed in turn."""


@inlined
def _rows(
    like: Any, a: int, x: Floats, t: int, weight: Floats, bias: Floats, out: Floats, at: int
) -> None:
    """Compute an output channel for each item of the tuple ``like``, from ``a`` onwards."""
    sums, by_input = copies(like, zeros()), weight.T
    for c in range(len(by_input)):
        sums = add_outer(by_input, (c, a), load(x, (t, c)), sums)
    for k in range(len(like)):
        store(out, (at, a + k), sums[k] + bias[a + k] if len(bias) else sums[k])


@inlined
def linear_tile(x: Floats, t: int, weight: Floats, bias: Floats, out: Floats, at: int) -> None:
    """Do as `linear` does, from tile ``t`` to tile ``at``."""
    rows = len(weight)
    if rows < len(SUMS):
        for a in range(rows):
            _rows((0,), a, x, t, weight, bias, out, at)
    else:
        for a in range(0, rows, len(SUMS)):
            _rows(SUMS, min(a, rows - len(SUMS)), x, t, weight, bias, out, at)


@kernel(f"{TILES}, {MATRIX}, {ROW}, {TILES}")
def linear(x: Floats, weight: Floats, bias: Floats, out: Floats) -> None:
    """Set ``out = weight @ x + bias``. With the weight transposed, this is the backward pass."""
    for t in range(x.shape[0]):
        linear_tile(x, t, weight, bias, out, t)


@kernel(f"{TILES}, {TILES}, {MATRIX}, {ROW}")
def linear_gradients(x: Floats, gradient: Floats, of_weight: Floats, of_bias: Floats) -> None:
    """Add the gradients of a layer's parameters, given its input and its output's gradient."""
    rows, columns = of_weight.shape
    for start in range(0, x.shape[0], CHUNK):
        stop = min(start + CHUNK, x.shape[0])
        for a in range(of_bias.shape[0]):
            summed = zeros()
            for t in range(start, stop):
                summed = summed + load(gradient, (t, a))
            of_bias[a] += total(summed)
        for c in range(0, columns, 2):
            d = min(c + 1, columns - 1)
            for a in range(0, rows, 2):
                b = min(a + 1, rows - 1)
                ac = ad = bc = bd = zeros_half()
                for t in range(start, stop):
                    for lane in (0, HALF):
                        xc, xd = load_half(x, (t, c, lane)), load_half(x, (t, d, lane))
                        upper = load_half(gradient, (t, a, lane))
                        ac, ad = fma(upper, xc, ac), fma(upper, xd, ad)
                        lower = load_half(gradient, (t, b, lane))
                        bc, bd = fma(lower, xc, bc), fma(lower, xd, bd)
                # All four are read before any is written, since rows and columns may coincide.
                of_weight[a, c], of_weight[a, d], of_weight[b, c], of_weight[b, d] = (
                    of_weight[a, c] + total(ac),
                    of_weight[a, d] + total(ad),
                    of_weight[b, c] + total(bc),
                    of_weight[b, d] + total(bd),
                )
