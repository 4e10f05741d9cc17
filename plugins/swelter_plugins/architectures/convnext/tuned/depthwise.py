"""The 7 x 7 depthwise convolution of ``(group, row, column, channel, lane)``, zero-padded."""

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.tuned.lanes import (
    GRID,
    LANES,
    QUARTER,
    fma,
    kernel,
    load,
    load_quarter,
    spread,
    store,
    total,
    zeros,
    zeros_quarter,
)

REACH, SIDE = 3, 7
"""Taps are ``(channel, SIDE * SIDE)``."""


@kernel(f"{GRID}, f4[:, :], f4[::1], {GRID}")
def depthwise(x: Floats, taps: Floats, bias: Floats, out: Floats) -> None:
    """Add the convolution to the bias or, if that is empty, to what ``out`` holds.

    With the taps reversed, this is the backward pass. Two rows share each load, and taps that fall
    outside the grid are skipped.
    """
    groups, rows, columns, channels, _ = x.shape
    for g in range(groups):
        for a in range(0, rows, 2):
            b = min(a + 1, rows - 1)
            for c in range(channels):
                for column in range(columns):
                    if bias.shape[0]:
                        first = second = spread(bias, (c,))
                    else:
                        first, second = load(out, (g, a, column, c)), load(out, (g, b, column, c))
                    west, east = max(column - REACH, 0), min(column + REACH + 1, columns)
                    for row in range(max(a - REACH, 0), min(b + REACH + 1, rows)):
                        i, k = row - a + REACH, row - b + REACH
                        for at in range(west, east):
                            value, j = load(x, (g, row, at, c)), at - column + REACH
                            if i < SIDE:
                                first = fma(spread(taps, (c, i * SIDE + j)), value, first)
                            if k >= 0:
                                second = fma(spread(taps, (c, k * SIDE + j)), value, second)
                    store(out, (g, a, column, c), first)
                    store(out, (g, b, column, c), second)


@kernel(f"{GRID}, {GRID}, f4[:, ::1], f4[::1]")
def depthwise_gradients(x: Floats, slope: Floats, of_taps: Floats, of_bias: Floats) -> None:
    """Add the gradients of the taps and the bias.

    A window of seven inputs slides along a row in registers, so one load feeds seven sums.
    """
    groups, rows, columns, channels, _ = x.shape
    for g in range(groups):
        for a in range(rows):
            for c in range(channels):
                summed = zeros()
                for column in range(columns):
                    summed = summed + load(slope, (g, a, column, c))
                of_bias[c] += total(summed)
                for row in range(max(a - REACH, 0), min(a + REACH + 1, rows)):
                    s0 = s1 = s2 = s3 = s4 = s5 = s6 = zeros_quarter()
                    for lane in range(0, LANES, QUARTER):
                        x1 = x2 = x3 = x5 = x6 = zeros_quarter()
                        x4 = load_quarter(x, (g, row, 0, c, lane))
                        if columns > 1:
                            x5 = load_quarter(x, (g, row, 1, c, lane))
                        if columns > 2:
                            x6 = load_quarter(x, (g, row, 2, c, lane))
                        for column in range(columns):
                            x0, x1, x2, x3, x4, x5, x6 = x1, x2, x3, x4, x5, x6, zeros_quarter()
                            if column + REACH < columns:
                                x6 = load_quarter(x, (g, row, column + REACH, c, lane))
                            by = load_quarter(slope, (g, a, column, c, lane))
                            s0, s1, s2 = fma(by, x0, s0), fma(by, x1, s1), fma(by, x2, s2)
                            s3, s4, s5 = fma(by, x3, s3), fma(by, x4, s4), fma(by, x5, s5)
                            s6 = fma(by, x6, s6)
                    sums = s0, s1, s2, s3, s4, s5, s6
                    for j in range(SIDE):
                        of_taps[c, (row - a + REACH) * SIDE + j] += total(sums[j])
