"""The stem's convolution of 4 x 4 patches, on the fields in their own layout.

Here a vector holds 32 cells of one row of one day, which are one row of eight patches. Only the
output, which has far fewer numbers, is transposed so that the lanes hold days.
"""

from typing import Any

import numpy as np

from swelter.extension.inputs import Days, Floats
from swelter_plugins.architectures.convnext.module import PATCH
from swelter_plugins.architectures.convnext.tuned.blocks import accumulate_each, copies, fma_each
from swelter_plugins.architectures.convnext.tuned.lanes import (
    AVX512,
    GRID,
    LANES,
    QUARTER,
    REGISTER,
    ROW,
    SUMS,
    accumulators,
    cycle_four,
    each_four_times,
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


CHANNELS = len(SUMS)
"""The output channels that share each load of the fields: two or all four."""


@inlined
def _cells(source: Floats, day: int, start: int, count: int) -> Any:
    """Return at most ``count`` cells of a day, padded with zeros."""
    if count >= LANES and not AVX512:  # which masks a load at no cost
        return load(source, (day, start))
    return load_some(source, (day, start), count)


@inlined
def _weights(weight: Floats, o: int, at: int) -> Any:
    """Return one row of a patch's weights, repeated along the lanes, for channels from ``o``."""
    return (
        cycle_four(weight, (o, at)),
        cycle_four(weight, (o + 1, at)),
        cycle_four(weight, (o + 2, at)),
        cycle_four(weight, (o + 3, at)),
    )[:CHANNELS]


@inlined
def _by_cell(by_day: Floats, block: int, slot: int) -> Any:
    """Return a day's gradient at eight patches, in each of their cells, for blocks from one on."""
    return (
        each_four_times(by_day, (block, slot)),
        each_four_times(by_day, (block + 1, slot)),
        each_four_times(by_day, (block + 2, slot)),
        each_four_times(by_day, (block + 3, slot)),
    )[:CHANNELS]


@inlined
def _transposed(blocks: Floats, block: int) -> Any:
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
    """Transpose blocks of eight days by eight patches, and store them from a lane onwards."""
    (g, lane), (_, rows, columns, channels, _), block = divmod(first, LANES), out.shape, 0
    for row in range(rows):
        for west in range(0, columns, QUARTER):
            for o in range(channels):
                patches = _transposed(by_day, block)
                for i in range(QUARTER):
                    if west + i < columns:
                        store(out, (g, row, west + i, o, lane), patches[i])
                block += 1


@inlined
def _out_of_lanes(gradient: Floats, first: int, by_day: Floats) -> None:
    """Undo `_into_lanes`. Patches past the last, whose cells are all zero, repeat it."""
    (g, lane), (_, rows, columns, channels, _), block = divmod(first, LANES), gradient.shape, 0
    for row in range(rows):
        for west in range(0, columns, QUARTER):
            for o in range(channels):
                for i in range(QUARTER):
                    patch = load_quarter(gradient, (g, row, min(west + i, columns - 1), o, lane))
                    store(by_day, (block, i * QUARTER), patch)
                days = _transposed(by_day, block)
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
        day, next_day = days[lane], days[min(lane + 1, len(days) - 1)]
        slot, ahead = lane % QUARTER * QUARTER, 0
        for row in range(rows):
            for run in range(runs):
                for o in range(0, channels, CHANNELS):
                    sums = copies(SUMS, zeros())
                    for f in range(fields):
                        for i in range(min(PATCH, lats - row * PATCH)):
                            prefetch(source, (next_day, ahead))  # in the order of memory
                            ahead += LANES * CHANNELS // 4
                            start = (f * lats + row * PATCH + i) * lons + run * LANES
                            cells = _cells(source, day, start, lons - run * LANES)
                            sums = fma_each(
                                _weights(weight, o, (f * PATCH + i) * PATCH), cells, sums
                            )
                    block = (row * runs + run) * channels + o
                    for k in range(CHANNELS):
                        store(by_day, (block + k, slot), sums_of_four(sums[k]) + bias[o + k])
        if lane % QUARTER == QUARTER - 1:
            _into_lanes(by_day, out, lane + 1 - QUARTER)


@kernel(f"{SOURCE}, {GRID}, f4[:, ::1], {ROW}")
def gradients(
    source: Floats, shape: Shape, days: Days, gradient: Floats, of_weight: Floats, of_bias: Floats
) -> None:
    """Add the gradients of the weight and the bias, given the gradient at the output."""
    fields, lats, lons = shape
    groups, rows, columns, channels, _ = gradient.shape
    runs = -(-columns // QUARTER)
    by_day = np.empty((rows * runs * channels, QUARTER * QUARTER), np.float32)
    sums = accumulators(fields * PATCH, channels)
    for lane in range(groups * LANES):
        day, next_day = days[lane], days[min(lane + 1, len(days) - 1)]
        slot, ahead = lane % QUARTER * QUARTER, 0
        if not slot:
            _out_of_lanes(gradient, lane, by_day)
        for row in range(rows):
            for run in range(runs):
                for o in range(0, channels, CHANNELS):
                    by_cell = _by_cell(by_day, (row * runs + run) * channels + o, slot)
                    for f in range(fields):
                        for i in range(min(PATCH, lats - row * PATCH)):
                            prefetch(source, (next_day, ahead))
                            ahead += LANES * CHANNELS // 4
                            start = (f * lats + row * PATCH + i) * lons + run * LANES
                            cells = _cells(source, day, start, lons - run * LANES)
                            accumulate_each(sums, (f * PATCH + i, o * REGISTER), cells, by_cell)
    for o in range(channels):
        for v in range(of_weight.shape[1]):
            for patch in range(0, REGISTER, PATCH):  # a register spans several
                of_weight[o, v] += sums[v // PATCH, o * REGISTER + patch + v % PATCH]
        summed = zeros()
        for tile in range(groups * rows * columns):
            summed = summed + load(gradient, (0, 0, tile, o))
        of_bias[o] += total(summed)
