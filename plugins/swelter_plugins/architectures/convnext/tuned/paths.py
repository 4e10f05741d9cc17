"""Gradients along straight paths, taken after the stem.

The stem is linear, so a path between two days is also straight after it, where a day has a
twelfth of the numbers at three fields. Gradients are collected there for many draws and carried
back to the cells together. The lanes hold 32 explained days, and each group one draw.

A layer norm follows the stem and sees only differences between its channels. So they are counted
from the last one, which then has no part in any attribution.

In subscripts, ``d`` is the day, ``n`` the draw, ``p`` the patch, ``f`` the field, ``k`` the cell
within a patch, ``o`` the stem's output channel and ``s`` the scalar.
"""

import math
from dataclasses import dataclass

import numpy as np

from swelter.extension.inputs import Attribution, Floats, Inputs, PathPoints
from swelter_plugins.architectures.convnext.module import PATCH
from swelter_plugins.architectures.convnext.tuned import spans
from swelter_plugins.architectures.convnext.tuned.lanes import LANES
from swelter_plugins.architectures.convnext.tuned.moves import add_by_day, interpolate
from swelter_plugins.architectures.convnext.tuned.program import Program, buffer, run

VALUES_KEPT = 2**24
"""Gradients kept at once (64 MB); further draws are taken in further rounds."""
FEW_DAYS = 4


@dataclass(frozen=True)
class Ends:
    """Days at one end of the paths."""

    scalars: Floats
    """``(s, d)``."""
    cells: Floats
    """``(p * f * k, d)``."""
    by_field: Floats
    """``(p * f * o, d)``: what each field adds to the stem's output."""
    embedded: Floats
    """``(p * o, d)``: the stem's output."""

    @classmethod
    def of(cls, inputs: Inputs, program: Program) -> "Ends":
        """Cut days into patches and put them through the stem."""
        (rows, columns), (days, fields, lats, lons) = program.embedded.grid, inputs.fields.shape
        padded = np.zeros((fields, rows * PATCH, columns * PATCH, days), np.float32)
        padded[:, :lats, :lons] = np.moveaxis(inputs.fields, 0, -1)
        squares = padded.reshape(fields, rows, PATCH, columns, PATCH, days)
        cells = squares.transpose(1, 3, 0, 2, 4, 5).reshape(-1, fields, PATCH**2, days)
        weight, bias = map(_from_last, program.stem)
        by_field = weight.reshape(len(weight), fields, -1).swapaxes(0, 1).copy() @ cells
        embedded = by_field.sum(axis=1) + bias[:, None]
        parts = inputs.scalars.T, *(each.reshape(-1, days) for each in (cells, by_field, embedded))
        return cls(*(np.ascontiguousarray(each, np.float32) for each in parts))


def integrate(
    program: Program, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
) -> Attribution:
    """Return the weighted sum over draws of gradient x (day - origin)."""
    if not maps and len(days) <= FEW_DAYS and len(paths.origins) >= LANES:
        return _integrate_by_draw(program, days, background, paths)
    result, (fields, lats, lons) = Attribution.zeros(days, maps=maps), days.fields.shape[1:]
    rows, columns = program.embedded.grid
    # Where each of (field, lat, lon) is in (p * f * k).
    slots = np.arange(rows * columns * fields * PATCH**2).reshape(rows, columns, -1, PATCH, PATCH)
    slots = slots.transpose(2, 0, 3, 1, 4).reshape(fields, rows * PATCH, -1)[:, :lats, :lons]
    weight = _from_last(program.stem[0])
    values_a_draw = rows * columns * (len(weight) - 1)
    step = min(max(VALUES_KEPT // max(values_a_draw * LANES, slots.size), 1), len(paths.origins))
    kept, cells = buffer(values_a_draw, step), buffer(maps * rows * columns, weight.shape[1])
    for start in range(0, len(paths.origins), step):
        draws = slice(start, start + step)
        origins = Ends.of(background.take(paths.origins[draws]), program)
        starts = origins.embedded.T.copy(), origins.scalars.T.copy()
        for first in range(0, len(days), LANES):
            lanes = np.arange(first, first + LANES).clip(max=len(days) - 1)
            ends = Ends.of(days.take(lanes), program)
            fractions = np.ascontiguousarray(paths.fractions[lanes, draws].T, np.float32)
            at_scalars = _walk(program, starts, ends, fractions, paths.weights[draws], kept)
            scalars = (at_scalars * (ends.scalars - starts[1][..., None])).sum(axis=0)
            totals = np.zeros((fields, LANES), np.float32)
            both = (origins.by_field, ends.by_field), (origins.cells, ends.cells)
            spans.attribute(kept, weight, *both, totals, cells)
            some, real = slice(first, first + LANES), slice(len(days) - first)
            result.add(some, Attribution(scalars.T[real], totals.T[real]))
            if result.maps is not None:
                by_day = result.maps[some].reshape(-1, slots.size)
                add_by_day(cells.reshape(-1, LANES), slots.ravel(), by_day)
    return result


def _integrate_by_draw(
    program: Program, days: Inputs, background: Inputs, paths: PathPoints
) -> Attribution:
    """Put the draws in the lanes, most of which a few days would leave empty.

    The same points lie on the paths from a day to its origins, where each span has the other sign.
    """
    result, alone = Attribution.zeros(days, maps=False), np.ones(1, np.float32)
    for first in range(0, len(paths.origins), LANES):
        draws = slice(first, first + LANES)
        origins, weights = background.take(paths.origins[draws]), -paths.weights[None, draws]
        for day in range(len(days)):
            back = PathPoints(np.array([day]), 1 - paths.fractions[day, draws, None], alone)
            reverse = integrate(program, origins, days, back, maps=False)
            part = Attribution(weights @ reverse.scalars, weights @ reverse.fields)
            result.add(slice(day, day + 1), part)
    return result


def _walk(
    program: Program,
    starts: tuple[Floats, Floats],
    ends: Ends,
    fractions: Floats,
    weights: Floats,
    kept: Floats,
) -> Floats:
    """Keep the gradients after the stem, and return the scalars' ``(n, s, d)``.

    ``starts`` are the origins after the stem, ``(n, p * o)``, and their scalars ``(n, s)``.
    """
    draws = len(weights)
    at_scalars = np.empty((draws, *program.scalars.gradient.shape[1:]), np.float32)
    points = program.by_group(program.embedded.values), program.scalars.values
    lines = list(zip(starts, (ends.embedded, ends.scalars), points, strict=True))
    calls = program.trunk + program.head + program.backward
    patches = math.prod(program.embedded.grid)
    for first in range(0, draws, program.groups):
        some, used = slice(first, first + program.groups), min(program.groups, draws - first)
        for start, end, point in lines:
            interpolate(start[some], end, fractions[some], point)
        program.log_odds.gradient[:used, 0] = weights[some, None]
        run(calls)
        spans.keep(program.embedded.gradient[: used * patches], first, kept)
        at_scalars[some] = program.scalars.gradient[:used]
    return at_scalars


def _from_last(parameter: Floats) -> Floats:
    """Return the stem's weight or bias, less that of its last output channel."""
    return parameter - parameter[-1]
