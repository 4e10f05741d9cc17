"""Growing and walking regression trees, compiled with numba.

Most nodes of a deep tree hold a handful of weeks, and a general library sorts them anew for
every predictor tried. Here a predictor has 64 bins, so that the bins that a node occupies fit in
one integer, and reading its bits visits them in order with no sorting.

A tree is three arrays over its nodes: the ``feature`` that splits (-1 at a leaf), the ``left``
child (the right one follows it), and a ``value``: the threshold, or a leaf's forecast.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from swelter.extension.forecaster import Array

BINS = 64
LEAF = -1

compiled = numba.njit(cache=True, error_model="numpy")


def quantile_bins(inputs: Array) -> tuple[Array, Array]:
    """Return each value's bin, ``(predictor, week)``, and the edges between the bins."""
    columns = np.ascontiguousarray(inputs.T, np.float32)
    ordered = np.sort(columns, axis=1)
    above = np.ceil(np.arange(1, BINS) * len(inputs) / BINS).astype(int).clip(1, len(inputs) - 1)
    edges = np.ascontiguousarray((ordered[:, above - 1] + ordered[:, above]) / 2)
    return _bin(columns, edges), edges


@compiled
def _bin(columns: Array, edges: Array) -> Array:
    codes = np.empty(columns.shape, np.uint8)
    for predictor in range(len(columns)):
        for week in range(columns.shape[1]):
            code = 0
            for step in (32, 16, 8, 4, 2, 1):
                code += step * (columns[predictor, week] > edges[predictor, code + step - 1])
            codes[predictor, week] = code
    return codes


@intrinsic
def _lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return bits(bits), generate


@compiled
def _next_random(state: np.uint64) -> np.uint64:
    """Step Knuth's 64-bit congruential generator, whose upper half is random enough."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@numba.njit(inline="always", error_model="numpy")
def _best_split(
    codes: Array, weeks: Array, sums: Array, totals: Array, leaf_size: int, histogram: Array
) -> tuple[float, int]:
    """Return the gain and the edge of one predictor's best split; -1 if it is constant here.

    ``sums`` holds each week's weight, weighted target and 1. ``histogram`` is left at zero.
    """
    occupied = np.uint64(0)
    for row in range(len(weeks)):
        code = codes[weeks[row]]
        occupied |= np.uint64(1) << np.uint64(code)
        histogram[code, 0] += sums[row, 0]
        histogram[code, 1] += sums[row, 1]
        histogram[code, 2] += sums[row, 2]
    best = 0.0 if occupied & (occupied - np.uint64(1)) else -1.0
    edge, weight, total, count = 0, 0.0, 0.0, 0.0
    while occupied:
        code = _lowest_bit(occupied)
        occupied &= occupied - np.uint64(1)
        weight += histogram[code, 0]
        total += histogram[code, 1]
        count += histogram[code, 2]
        histogram[code, 0] = histogram[code, 1] = histogram[code, 2] = 0
        if leaf_size <= count <= len(weeks) - leaf_size:
            # The fall in the squared error, but for a factor that the node's splits share.
            gain = (total * totals[0] - totals[1] * weight) ** 2 / (weight * (totals[0] - weight))
            if gain > best:
                best, edge = gain, np.int64(code + _lowest_bit(occupied) - np.uint64(1)) // 2
    return best, edge


@compiled
def grow_tree(
    codes: Array,
    edges: Array,
    target: Array,
    weights: Array,
    tried: int,
    depth_limit: int,
    split_size: int,
    leaf_size: int,
    seed: np.uint64,
) -> tuple[Array, Array, Array]:
    """Grow a least-squares tree on the weeks that have weight, trying some predictors a node."""
    weeks = np.flatnonzero(weights).astype(np.uint32)
    most = 2 * len(weeks)
    feature, left = np.full(most, LEAF, np.int32), np.zeros(most, np.int32)
    value, spans = np.zeros(most, np.float32), np.zeros((most, 3), np.int64)
    sums, totals, histogram = np.ones((len(weeks), 4)), np.zeros(2), np.zeros((BINS, 4))
    candidates, random = np.arange(len(codes)), seed
    spans[0, 1], nodes = len(weeks), 1
    for node in range(most):
        if node == nodes:
            break
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        here = weeks[start:stop]
        totals[0] = totals[1] = 0
        for row in range(len(here)):
            sums[row, 0], sums[row, 1] = weights[here[row]], weights[here[row]] * target[here[row]]
            totals[0] += sums[row, 0]
            totals[1] += sums[row, 1]
        value[node] = totals[1] / totals[0]
        if depth >= depth_limit or len(here) < max(split_size, 2 * leaf_size):
            continue

        best, best_edge, varying = 0.0, 0, 0
        for drawn in range(len(candidates)):
            random = _next_random(random)
            pick = drawn + (np.int64(random >> np.uint64(32)) * (len(candidates) - drawn) >> 32)
            predictor = candidates[pick]
            candidates[pick], candidates[drawn] = candidates[drawn], predictor
            gain, edge = _best_split(codes[predictor], here, sums, totals, leaf_size, histogram)
            if gain > best:
                best, best_edge, feature[node] = gain, edge, predictor
            varying += gain >= 0
            if varying == tried:
                break
        if feature[node] == LEAF:
            continue

        middle = start
        for row in range(start, stop):
            week = weeks[row]
            weeks[row], weeks[middle] = weeks[middle], week
            middle += codes[feature[node], week] <= best_edge
        value[node], left[node] = edges[feature[node], best_edge], nodes
        spans[nodes, 0], spans[nodes, 1], spans[nodes, 2] = start, middle, depth + 1
        spans[nodes + 1, 0], spans[nodes + 1, 1], spans[nodes + 1, 2] = middle, stop, depth + 1
        nodes += 2
    return feature[:nodes].copy(), left[:nodes].copy(), value[:nodes].copy()


@compiled
def mean_of_trees(roots: Array, feature: Array, left: Array, value: Array, inputs: Array) -> Array:
    """Return the mean forecast of trees that lie end to end, each from its root."""
    total = np.zeros(len(inputs))
    for root in roots:
        for week in range(len(inputs)):
            node = root
            while feature[node] != LEAF:
                node = root + left[node] + (inputs[week, feature[node]] > value[node])
            total[week] += value[node]
    return total / len(roots)
