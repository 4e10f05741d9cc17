"""Kernels that turn the gradients after the stem into attributions. `paths` has the subscripts."""

from swelter.extension.inputs import Floats
from swelter_plugins.architectures.convnext.tuned.blocks import add_outer, copies
from swelter_plugins.architectures.convnext.tuned.lanes import (
    LANES,
    SUMS,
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
"""An array for the origins, with the draw last, and the same for the days."""
AHEAD = 16


@kernel(f"{TILES}, intp, {TILES}")
def keep(gradient: Floats, first: int, kept: Floats) -> None:
    """Copy ``(n * p, o, d)`` to ``(p * o, first + n, d)``, without the last channel."""
    channels = gradient.shape[1] - 1
    patches = kept.shape[0] // channels
    for n in range(gradient.shape[0] // patches):
        for p in range(patches):
            for o in range(channels):
                prefetch(kept, (p * channels + o + AHEAD, first + n))
                store(kept, (p * channels + o, first + n), load(gradient, (n * patches + p, o)))


@kernel(f"{TILES}, f4[:, ::1], {ENDS}, {ENDS}, f4[:, ::1], {TILES}")
def attribute(
    kept: Floats,
    weight: Floats,
    by_field: tuple[Floats, Floats],
    cells: tuple[Floats, Floats],
    totals: Floats,
    maps: Floats,
) -> None:
    """Sum gradient x (day - origin) over draws, by field and, unless ``maps`` is empty, by cell.

    Adds to ``totals (f, d)`` and sets ``maps (p, f * k, d)``. ``weight`` is ``(o, f * k)``.
    """
    (channels, values), fields, draws = weight.shape, totals.shape[0], by_field[0].shape[1]
    (origins, days), (origins_by_field, days_by_field) = cells, by_field
    by_draw = origins.T
    for row in range(kept.shape[0]):
        p, o = divmod(row, channels - 1)
        summed = zeros()
        for f in range(fields):
            # Each field adds the gradients up again, beside its own chain of sums, at no cost.
            at, summed, of_origins = (p * fields + f) * channels + o, zeros(), zeros()
            for n in range(draws):
                gradient = load(kept, (row, n))
                summed = summed + gradient
                of_origins = fma(spread(origins_by_field, (at, n)), gradient, of_origins)
            part = load(days_by_field, (at,)) * summed - of_origins
            store(totals, (f,), load(totals, (f,)) + part)
        for v in range(0, values if maps.shape[0] else 0, len(SUMS)):
            at, sums = p * values + v, copies(SUMS, zeros())
            for n in range(v * draws // values, (v + len(SUMS)) * draws // values):
                prefetch(kept, (row + 1, n))
            for n in range(0, 0 if o else len(SUMS) * draws, LANES):
                prefetch(origins, (at + values, n))
            for n in range(draws):
                sums = add_outer(by_draw, (n, at), load(kept, (row, n)), sums)
            for k in range(len(SUMS)):
                part = load(days, (at + k,)) * summed - sums[k]
                earlier = load(maps, (p, v + k)) if o else zeros()
                store(maps, (p, v + k), fma(spread(weight, (o, v + k)), part, earlier))
