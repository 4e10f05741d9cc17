"""Between two stages: a layer norm, then a convolution of 2 x 2 patches, padded with zeros.

A patch is put together in the first-level cache, and again for the gradients.
"""

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.module import WIDTHS
from swelter_plugins.architectures.convnext.tuned.dense import linear_tile
from swelter_plugins.architectures.convnext.tuned.lanes import (
    ROW,
    TILES,
    Width,
    accumulate,
    accumulators,
    fma,
    inlined,
    kernel_by_width,
    load,
    spread,
    store,
    summed,
    zeros,
)
from swelter_plugins.architectures.convnext.tuned.norms import (
    standardise,
    standardise_backward,
    weight_backward,
)

SIDE = 2
CELLS = SIDE * SIDE
Arrays = tuple[Floats, ...]
PARAMETERS = f"Tuple(({ROW}, {ROW}, f4[:, ::1], {ROW}))"
"""The weight and bias of the norm and of the convolution."""
SHARED = f"{TILES}, UniTuple(intp, 2), f4[:, ::1], {PARAMETERS}, {TILES}"


@inlined
def _tiles(patch: int, grid: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the tile of each cell of a patch, or -1 for padding."""
    rows, columns = grid
    band, column = divmod(patch, (columns + 1) // SIDE)
    g, row = divmod(band, (rows + 1) // SIDE)
    t = (g * rows + row * SIDE) * columns + column * SIDE
    east, north = column * SIDE + 1 < columns, row * SIDE + 1 < rows
    return (
        t,
        t + 1 if east else -1,
        t + columns if north else -1,
        t + columns + 1 if east and north else -1,
    )


@inlined
def _assemble(
    channels: int, standard: Floats, tiles: tuple[int, ...], parameters: Arrays, out: Floats
) -> None:
    """Fill the first tile of ``out`` with a patch, in the order of the convolution's weights."""
    for k, t in enumerate(tiles):
        for c in range(channels):
            gain, shift = spread(parameters[0], (c,)), spread(parameters[1], (c,))
            store(
                out,
                (0, c * CELLS + k),
                zeros() if t < 0 else fma(load(standard, (t, c)), gain, shift),
            )


@kernel_by_width(f"{SHARED}, f4, {TILES}", WIDTHS[:-1])
def forward(
    width: Width,
    x: Floats,
    grid: tuple[int, int],
    factors: Floats,
    parameters: Arrays,
    scratch: Floats,
    epsilon: float,
    out: Floats,
) -> None:
    """Standardise ``x`` in place, and set ``out``. ``scratch`` has room for two patches."""
    weight, bias = parameters[2], parameters[3]
    for patch in range(out.shape[0]):
        tiles = _tiles(patch, grid)
        for t in tiles:
            if t >= 0:
                standardise(len(width), x, t, epsilon, factors)
        _assemble(len(width), x, tiles, parameters, scratch)
        linear_tile(scratch, 0, weight, bias, out, patch)


@kernel_by_width(f"{SHARED}, {TILES}, {TILES}, {PARAMETERS}", WIDTHS[:-1])
def backward(
    width: Width,
    standard: Floats,
    grid: tuple[int, int],
    factors: Floats,
    parameters: Arrays,
    scratch: Floats,
    gradient: Floats,
    out: Floats,
    of_parameters: Arrays,
) -> None:
    """Set ``out`` to the gradient at the input, and add to ``of_parameters``, unless empty."""
    gain, _, weight, bias = parameters
    of_gain, of_shift, of_weight, of_bias = of_parameters
    channels, values, training = len(width), len(width) * CELLS, len(of_bias) > 0
    backwards, no_bias = weight.T, bias[:0]
    at_norm = accumulators(2, channels)
    at_weight = accumulators(len(of_bias), values + 1)
    for patch in range(gradient.shape[0]):
        tiles = _tiles(patch, grid)
        if training:
            _assemble(channels, standard, tiles, parameters, scratch)
            for o in range(len(of_bias)):
                after = load(gradient, (patch, o))
                for v in range(values):
                    accumulate(at_weight, o, v, after, load(scratch, (0, v)))
                accumulate(at_weight, o, values, after, zeros() + 1)
        linear_tile(gradient, patch, backwards, no_bias, scratch, 1)
        for k, t in enumerate(tiles):
            if t >= 0:
                for c in range(channels):
                    value, after = load(standard, (t, c)), load(scratch, (1, c * CELLS + k))
                    store(
                        scratch, (0, c), weight_backward(gain, c, value, after, at_norm, training)
                    )
                standardise_backward(channels, standard, t, factors, scratch, out)
    for c in range(len(of_gain)):
        of_gain[c] += summed(at_norm, 0, c)
        of_shift[c] += summed(at_norm, 1, c)
    for o in range(len(of_bias)):
        for v in range(values):
            of_weight[o, v] += summed(at_weight, o, v)
        of_bias[o] += summed(at_weight, o, values)
