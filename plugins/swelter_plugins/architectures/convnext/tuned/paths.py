"""Gradients along straight paths, taken behind the stem.

The stem is linear, so a path between two days is also straight behind it, where a day has a
twelfth of the numbers at three fields. Slopes are collected there for many draws and carried back
to the cells in one product. The lanes hold 32 explained days, and each group one draw.

In subscripts, ``d`` is the day, ``n`` the draw, ``p`` the patch, ``f`` the field, ``k`` the cell
within a patch, ``o`` the stem's output channel and ``s`` the scalar.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, einsum, nn

from swelter.extension.inputs import Attribution, Floats, Inputs, PathPoints
from swelter_plugins.architectures.convnext.tuned.lanes import LANES
from swelter_plugins.architectures.convnext.tuned.moves import interpolate
from swelter_plugins.architectures.convnext.tuned.program import Program, run

VALUES_KEPT = 2**24
"""Slopes kept at once (64 MB); further draws are taken in further rounds."""
FEW_DAYS = 4


@dataclass(frozen=True)
class Ends:
    """Days at one end of the paths."""

    scalars: Tensor
    """``(d, s)``."""
    patches: Tensor
    """``(p, d, f, k)``."""
    by_field: Tensor
    """``(f, p, d, o)``: what each field adds to the stem's output."""
    embedded: Tensor
    """``(d, p * o)``: the stem's output."""

    @classmethod
    def of(cls, inputs: Inputs, stem: Any) -> "Ends":
        """Cut days into patches and put them through the stem."""
        side = stem.stride[0]
        fields = torch.as_tensor(inputs.fields, dtype=torch.float32)
        fields = nn.functional.pad(fields, (0, -fields.shape[3] % side, 0, -fields.shape[2] % side))
        squares = fields.unfold(2, side, side).unfold(3, side, side)
        patches = squares.permute(2, 3, 0, 1, 4, 5).reshape(-1, *fields.shape[:2], side**2)
        by_field = einsum("pdfk,ofk->fpdo", patches, stem.weight.flatten(2))
        embedded = (by_field.sum(dim=0) + stem.bias).transpose(0, 1).flatten(1).contiguous()
        scalars = torch.as_tensor(inputs.scalars, dtype=torch.float32).contiguous()
        return cls(scalars, patches, by_field, embedded)


@torch.no_grad()
def integrate(
    program: Program, stem: Any, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
) -> Attribution:
    """Return the weighted sum over draws of gradient x (day - origin)."""
    if not maps and len(days) <= FEW_DAYS and len(paths.origins) >= LANES:
        return _walked_backwards(program, stem, days, background, paths)
    result = Attribution.zeros(days, maps=maps)
    values_a_draw = max(program.by_group(program.embedded.values)[0].size, len(program.slots))
    step = min(max(VALUES_KEPT // values_a_draw, 1), len(paths.origins))
    patches = program.embedded.grid[0] * program.embedded.grid[1]
    kept = torch.empty(patches, step, stem.out_channels, LANES)
    for start in range(0, len(paths.origins), step):
        draws = slice(start, start + step)
        origins = Ends.of(background.take(paths.origins[draws]), stem)
        slopes = kept[:, : len(origins.scalars)]
        for first in range(0, len(days), LANES):
            rows = np.arange(first, first + LANES).clip(max=len(days) - 1)
            ends = Ends.of(days.take(rows), stem)
            fractions = np.ascontiguousarray(paths.fractions[rows, draws].T, np.float32)
            at_scalars = _walk(program, origins, ends, fractions, paths.weights[draws], slopes)

            real = slice(len(days) - first)
            spans = ends.scalars - origins.scalars.unsqueeze(1)
            scalars = (at_scalars.transpose(1, 2) * spans).sum(dim=0)[real].numpy()
            summed = slopes.sum(dim=1)
            of_origins = origins.by_field.flatten(1) @ slopes.reshape(-1, LANES)
            totals = (einsum("fpdo,pod->df", ends.by_field, summed) - of_origins.T)[real].numpy()
            cells = None
            if maps:
                by_slot = _to_cells(stem, origins, ends, slopes, summed).reshape(-1, LANES).numpy()
                cells = by_slot[program.slots, real].T.reshape(-1, *days.fields.shape[1:])
            result.add(slice(first, first + LANES), Attribution(scalars, totals, cells))
    return result


def _walked_backwards(
    program: Program, stem: Any, days: Inputs, background: Inputs, paths: PathPoints
) -> Attribution:
    """Give the lanes to the draws, which a few days would leave empty.

    The same points lie on the paths from a day to its origins, where each span has the other sign.
    """
    result, alone = Attribution.zeros(days, maps=False), np.ones(1, np.float32)
    for first in range(0, len(paths.origins), LANES):
        draws = slice(first, first + LANES)
        origins, weights = background.take(paths.origins[draws]), -paths.weights[None, draws]
        for day in range(len(days)):
            back = PathPoints(np.array([day]), 1 - paths.fractions[day, draws, None], alone)
            found = integrate(program, stem, origins, days, back, maps=False)
            part = Attribution(weights @ found.scalars, weights @ found.fields)
            result.add(slice(day, day + 1), part)
    return result


def _walk(
    program: Program, origins: Ends, ends: Ends, fractions: Floats, weights: Floats, slopes: Tensor
) -> Tensor:
    """Fill ``slopes (p, n, o, d)`` behind the stem, and return the scalars' ``(n, s, d)``."""
    draws = len(weights)
    at_scalars = np.empty((draws, *program.scalars.slope.shape[1:]), np.float32)
    at_stem = slopes.numpy().swapaxes(0, 1)
    found = program.embedded.slope.reshape(program.groups, *at_stem.shape[1:])
    lines = [
        (start.numpy(), end.T.contiguous().numpy(), program.by_group(signal.values))
        for start, end, signal in (
            (origins.embedded, ends.embedded, program.embedded),
            (origins.scalars, ends.scalars, program.scalars),
        )
    ]
    calls = program.trunk + program.head + program.backward
    for first in range(0, draws, program.groups):
        some, used = slice(first, first + program.groups), min(program.groups, draws - first)
        for starts, stops, points in lines:
            interpolate(starts[some], stops, fractions[some], points)
        program.log_odds.slope[:used, 0] = weights[some, None]
        run(calls)
        at_stem[some], at_scalars[some] = found[:used], program.scalars.slope[:used]
    return torch.from_numpy(at_scalars)


def _to_cells(stem: Any, origins: Ends, ends: Ends, slopes: Tensor, summed: Tensor) -> Tensor:
    """Return the attributions ``(p, f * k, d)``."""
    weight = stem.weight.flatten(1).T
    of_days = ends.patches.flatten(2).transpose(1, 2) * (weight @ summed)
    moments = origins.patches.flatten(2).transpose(1, 2) @ slopes.flatten(2)
    of_origins = (moments.unflatten(2, (-1, LANES)) * weight.unsqueeze(2)).sum(dim=2)
    return of_days - of_origins
