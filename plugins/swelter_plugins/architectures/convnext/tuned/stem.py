"""The stem's convolution of 4 x 4 patches, on the fields as they lie in memory.

Here a vector holds 32 cells of one row of one day, which are one row of eight patches. Only the
output, which has far fewer numbers, is turned so that the lanes hold days.
"""

from typing import Any

import numpy as np

from swelter.extension.inputs import Days, Floats
from swelter_plugins.architectures.convnext.module import PATCH
from swelter_plugins.architectures.convnext.tuned.lanes import (
    GRID,
    LANES,
    QUARTER,
    ROW,
    accumulate,
    cycle_four,
    each_four_times,
    fma,
    inlined,
    kernel,
    load,
    load_quarter,
    load_some,
    prefetch,
    store,
    sums_of_four,
    total,
    transpose,
    zeros,
)

SOURCE = "Array(f4, 2, 'C', readonly=True), UniTuple(intp, 3), intp[::1]"
"""The fields as ``(day, value)``, the sizes of ``(field, lat, lon)``, and each lane's day."""
Shape = tuple[int, int, int]


@inlined
def _cells(source: Floats, day: int, next_day: int, start: int, count: int) -> Any:
    """Return at most ``count`` cells of a day, padded with zeros, and fetch those of the next."""
    prefetch(source, (next_day, start))
    return load(source, (day, start)) if count >= LANES else load_some(source, (day, start), count)


@inlined
def _turned(blocks: Floats, block: int) -> Any:
    """Return the columns of one of ``(block, 8 * 8)``."""
    return transpose(
        (
            load_quarter(blocks, (block, 0)),
            load_quarter(blocks, (block, 8)),
            load_quarter(blocks, (block, 16)),
            load_quarter(blocks, (block, 24)),
            load_quarter(blocks, (block, 32)),
            load_quarter(blocks, (block, 40)),
            load_quarter(blocks, (block, 48)),
            load_quarter(blocks, (block, 56)),
        )
    )


@inlined
def _into_lanes(by_day: Floats, out: Floats, first: int) -> None:
    """Turn blocks of eight days by eight patches, and store them from a lane onwards."""
    (g, lane), (_, rows, columns, channels, _), block = divmod(first, LANES), out.shape, 0
    for row in range(rows):
        for west in range(0, columns, QUARTER):
            for o in range(channels):
                patches = _turned(by_day, block)
                for i in range(QUARTER):
                    if west + i < columns:
                        store(out, (g, row, west + i, o, lane), patches[i])
                block += 1


@inlined
def _out_of_lanes(slope: Floats, first: int, by_day: Floats) -> None:
    """Undo `_into_lanes`. Patches past the last, whose cells are all zero, repeat it."""
    (g, lane), (_, rows, columns, channels, _), block = divmod(first, LANES), slope.shape, 0
    for row in range(rows):
        for west in range(0, columns, QUARTER):
            for o in range(channels):
                for i in range(QUARTER):
                    patch = load_quarter(slope, (g, row, min(west + i, columns - 1), o, lane))
                    store(by_day, (block, i * QUARTER), patch)
                days = _turned(by_day, block)
                for i in range(QUARTER):
                    store(by_day, (block, i * QUARTER), days[i])
                block += 1


@kernel(f"{SOURCE}, f4[:, ::1], {ROW}, {GRID}")
def forward(
    source: Floats, shape: Shape, days: Days, weight: Floats, bias: Floats, out: Floats
) -> None:
    """Set ``out`` to the convolution. ``weight`` is ``(channel, field * PATCH * PATCH)``."""
    fields, lats, lons = shape
    groups, rows, columns, channels, _ = out.shape
    runs = -(-columns // QUARTER)
    by_day = np.empty((rows * runs * channels, QUARTER * QUARTER), np.float32)
    for lane in range(groups * LANES):
        day, next_day, own = (
            days[lane],
            days[min(lane + 1, len(days) - 1)],
            lane % QUARTER * QUARTER,
        )
        for row in range(rows):
            for run in range(runs):
                for o in range(0, channels, 2):
                    first = second = zeros()
                    for f in range(fields):
                        for i in range(min(PATCH, lats - row * PATCH)):
                            start = (f * lats + row * PATCH + i) * lons + run * LANES
                            cells = _cells(source, day, next_day, start, lons - run * LANES)
                            at = (f * PATCH + i) * PATCH
                            first = fma(cycle_four(weight, (o, at)), cells, first)
                            second = fma(cycle_four(weight, (o + 1, at)), cells, second)
                    block = (row * runs + run) * channels + o
                    store(by_day, (block, own), sums_of_four(first) + bias[o])
                    store(by_day, (block + 1, own), sums_of_four(second) + bias[o + 1])
        if lane % QUARTER == QUARTER - 1:
            _into_lanes(by_day, out, lane + 1 - QUARTER)


@kernel(f"{SOURCE}, {GRID}, f4[:, ::1], {ROW}")
def gradients(
    source: Floats, shape: Shape, days: Days, slope: Floats, of_weight: Floats, of_bias: Floats
) -> None:
    """Add the gradients of the weight and the bias, given the slope at the output."""
    fields, lats, lons = shape
    groups, rows, columns, channels, _ = slope.shape
    runs = -(-columns // QUARTER)
    by_day = np.empty((rows * runs * channels, QUARTER * QUARTER), np.float32)
    sums = np.zeros((channels, fields * PATCH * QUARTER), np.float32)
    for lane in range(groups * LANES):
        day, next_day, own = (
            days[lane],
            days[min(lane + 1, len(days) - 1)],
            lane % QUARTER * QUARTER,
        )
        if not own:
            _out_of_lanes(slope, lane, by_day)
        for row in range(rows):
            for run in range(runs):
                for o in range(0, channels, 2):
                    block = (row * runs + run) * channels + o
                    first = each_four_times(by_day, (block, own))
                    second = each_four_times(by_day, (block + 1, own))
                    for f in range(fields):
                        for i in range(min(PATCH, lats - row * PATCH)):
                            start = (f * lats + row * PATCH + i) * lons + run * LANES
                            cells = _cells(source, day, next_day, start, lons - run * LANES)
                            accumulate(sums, o, f * PATCH + i, cells, first)
                            accumulate(sums, o + 1, f * PATCH + i, cells, second)
    for o in range(channels):
        for v in range(of_weight.shape[1]):  # a quarter vector spans two patches
            at = v // PATCH * QUARTER + v % PATCH
            of_weight[o, v] += sums[o, at] + sums[o, at + PATCH]
        summed = zeros()
        for tile in range(groups * rows * columns):
            summed = summed + load(slope, (0, 0, tile, o))
        of_bias[o] += total(summed)
