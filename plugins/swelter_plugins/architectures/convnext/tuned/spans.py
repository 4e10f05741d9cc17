"""Kernels that turn the slopes behind the stem into attributions. `paths` has the subscripts."""

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.tuned.lanes import (
    TILES,
    fma,
    kernel,
    load,
    prefetch,
    spread,
    store,
    zeros,
)

ENDS = "UniTuple(f4[:, ::1], 2)"
"""Something of the origins, with the draw last, and the same of the days."""
AHEAD = 16


@kernel(f"{TILES}, intp, {TILES}")
def keep(slope: Floats, first: int, kept: Floats) -> None:
    """Copy ``(n * p, o, d)`` to ``(p * o, first + n, d)``, without the last channel."""
    channels = slope.shape[1] - 1
    patches = kept.shape[0] // channels
    for n in range(slope.shape[0] // patches):
        for p in range(patches):
            for o in range(channels):
                prefetch(kept, (p * channels + o + AHEAD, first + n))
                store(kept, (p * channels + o, first + n), load(slope, (n * patches + p, o)))


@kernel(f"{TILES}, f4[:, ::1], {ENDS}, {ENDS}, f4[:, ::1], {TILES}")
def attribute(
    kept: Floats,
    weight: Floats,
    by_field: tuple[Floats, Floats],
    cells: tuple[Floats, Floats],
    totals: Floats,
    maps: Floats,
) -> None:
    """Sum slope x (day - origin) over the draws, by field and, unless ``maps`` is empty, by cell.

    Adds to ``totals (f, d)`` and sets ``maps (p, f * k, d)``. ``weight`` is ``(o, f * k)``.
    """
    (channels, values), fields, draws = weight.shape, totals.shape[0], by_field[0].shape[1]
    origins, days = cells
    for row in range(kept.shape[0]):
        p, o = divmod(row, channels - 1)
        summed = zeros()
        for n in range(draws):
            summed = summed + load(kept, (row, n))
        for f in range(fields):
            at, of_origins = (p * fields + f) * channels + o, zeros()
            for n in range(draws):
                of_origins = fma(spread(by_field[0], (at, n)), load(kept, (row, n)), of_origins)
            store(
                totals, (f,), load(totals, (f,)) + (load(by_field[1], (at,)) * summed - of_origins)
            )
        for v in range(0, values if maps.shape[0] else 0, 2):
            at, first, second = p * values + v, zeros(), zeros()
            for n in range(v * draws // values, (v + 2) * draws // values):
                prefetch(kept, (row + 1, n))
            for n in range(draws):
                slope = load(kept, (row, n))
                first = fma(spread(origins, (at, n)), slope, first)
                second = fma(spread(origins, (at + 1, n)), slope, second)
            for i, of_origins in enumerate((first, second)):
                own = load(days, (at + i,)) * summed - of_origins
                earlier = load(maps, (p, v + i)) if o else zeros()
                store(maps, (p, v + i), fma(spread(weight, (o, v + i)), own, earlier))
