"""The 7 x 7 depthwise convolution of ``(group, row, column, channel, lane)``, zero-padded."""

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.tuned.blocks import add_convolved, copies, load_numbers
from swelter_plugins.architectures.convnext.tuned.lanes import (
    AVX512,
    GRID,
    LANES,
    PART,
    fma,
    kernel,
    load,
    load_part,
    spread,
    store,
    total,
    zeros,
    zeros_part,
)

REACH, SIDE = 3, 7
"""Taps are ``(channel, SIDE * SIDE)``."""
TAPS, STRIP = (0,) * SIDE, (0,) * (8 if AVX512 else 2)
"""An item for each tap of a row, and for each column whose sum is kept in registers."""


@kernel(f"{GRID}, f4[:, :], f4[::1], {GRID}")
def depthwise(x: Floats, taps: Floats, bias: Floats, out: Floats) -> None:
    """Add the convolution to the bias or, if that is empty, to what ``out`` holds.

    With the taps reversed, this is the backward pass. A strip of columns shares each load, and taps
    that fall outside the grid are skipped.
    """
    groups, rows, columns, channels, _ = x.shape
    for g in range(groups):
        for a in range(rows):
            for c in range(channels):
                for west in range(0, columns, len(STRIP)):
                    sums = copies(STRIP, spread(bias, (c,)) if len(bias) else zeros())
                    for row in range(max(a - REACH, 0), min(a + REACH + 1, rows)):
                        weights = load_numbers(taps, (c, (row - a + REACH) * SIDE), TAPS)
                        sums = add_convolved(x, (g, row, west - REACH, c), weights, sums)
                    for k in range(len(STRIP)):
                        if west + k < columns:
                            at = g, a, west + k, c
                            store(out, at, sums[k] if len(bias) else sums[k] + load(out, at))


@kernel(f"{GRID}, {GRID}, f4[:, ::1], f4[::1]")
def depthwise_gradients(x: Floats, gradient: Floats, of_taps: Floats, of_bias: Floats) -> None:
    """Add the gradients of the taps and the bias.

    A window of seven inputs slides along a row in registers, so one load feeds seven sums.
    """
    groups, rows, columns, channels, _ = x.shape
    for g in range(groups):
        for a in range(rows):
            for c in range(channels):
                of_row = zeros()
                for column in range(columns):
                    of_row = of_row + load(gradient, (g, a, column, c))
                of_bias[c] += total(of_row)
                for row in range(max(a - REACH, 0), min(a + REACH + 1, rows)):
                    s0 = s1 = s2 = s3 = s4 = s5 = s6 = zeros_part()
                    for lane in range(0, LANES, PART):
                        x1 = x2 = x3 = x5 = x6 = zeros_part()
                        x4 = load_part(x, (g, row, 0, c, lane))
                        if columns > 1:
                            x5 = load_part(x, (g, row, 1, c, lane))
                        if columns > 2:
                            x6 = load_part(x, (g, row, 2, c, lane))
                        for column in range(columns):
                            x0, x1, x2, x3, x4, x5, x6 = x1, x2, x3, x4, x5, x6, zeros_part()
                            if column + REACH < columns:
                                x6 = load_part(x, (g, row, column + REACH, c, lane))
                            by = load_part(gradient, (g, a, column, c, lane))
                            s0, s1, s2 = fma(by, x0, s0), fma(by, x1, s1), fma(by, x2, s2)
                            s3, s4, s5 = fma(by, x3, s3), fma(by, x4, s4), fma(by, x5, s5)
                            s6 = fma(by, x6, s6)
                    sums = s0, s1, s2, s3, s4, s5, s6
                    for j in range(SIDE):
                        of_taps[c, (row - a + REACH) * SIDE + j] += total(sums[j])
