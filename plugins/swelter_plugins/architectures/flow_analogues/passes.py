"""Path integrals that visit the grid once, and not once for each draw."""

import torch
from torch import Tensor

from swelter.attribution.passes import Passes
from swelter.extension.inputs import Attribution, Inputs, PathPoints
from swelter_plugins.architectures.flow_analogues.module import MODES, AnalogueModel, likeness

POINTS_AT_ONCE = 512
VALUES_AT_ONCE = 2**21


class ProjectedPasses(Passes):
    """The projection is linear, so a straight path between two days stays straight after it."""

    module: AnalogueModel

    @torch.no_grad()
    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
    ) -> Attribution:
        module, result = self.module, Attribution.zeros(days, maps=maps)
        weights, origins = self.tensor(paths.weights), paths.origins.tolist()
        scalars, fields = self.tensor(background.scalars), self.tensor(background.fields)
        starts = module.project(fields)[origins]
        # Where the gradient is constant, the paths might as well all start from their mean.
        shares = weights.new_zeros(len(fields)).index_put_(
            (torch.tensor(origins),), weights, accumulate=True
        )
        mean_scalars, mean_fields = shares @ scalars, torch.tensordot(shares, fields, dims=1)
        near = fields[module.near][origins] if maps else None

        step = max(VALUES_AT_ONCE // max(fields[0].numel(), starts.numel()), 1)
        for some in (slice(first, first + step) for first in range(0, len(days), step)):
            own = self.tensor(days.fields[some])
            spans = module.project(own).unsqueeze(1) - starts
            fractions = self.tensor(paths.fractions[some]).unsqueeze(2)
            slopes = self._slopes(starts.sum(dim=1) + fractions * spans.sum(dim=2))
            slopes *= weights.unsqueeze(1)
            cells = None
            if near is not None:
                cells = module.pattern * (weights.sum() * own - mean_fields)
                cells[module.near] += self._corrections(slopes[..., 1:], own[module.near], near)
            by_scalar = weights.sum() * self.tensor(days.scalars[some]) - mean_scalars
            part = Attribution(
                (module.scalars * by_scalar).numpy(force=True),
                (spans * slopes.unsqueeze(2)).sum(dim=(1, 3)).numpy(force=True),
                None if cells is None else cells.numpy(force=True),
            )
            result.add(some, part)
        return result

    def _slopes(self, points: Tensor) -> Tensor:
        """Return the gradient of the circulation's term at points ``(day, draw, 1 + mode)``."""
        analogues, slopes = self.module.analogues, torch.ones_like(points)
        # Each analogue pulls towards itself, by its effect times its likeness.
        pulls = torch.cat([analogues, torch.ones_like(analogues[:, :1])], dim=1)
        pulls *= self.module.effects.unsqueeze(1)
        chunks = (
            each.view(-1, 1 + MODES)[:, 1:].split(POINTS_AT_ONCE) for each in (points, slopes)
        )
        for states, slope in zip(*chunks, strict=True):
            sums = likeness(states, analogues) @ pulls
            torch.addcmul(sums[:, :-1], states, sums[:, -1:], value=-1, out=slope)
        return slopes

    def _corrections(self, slopes: Tensor, days: Tensor, origins: Tensor) -> Tensor:
        """Return the analogues' part in the maps near the site, given ``(day, draw, mode)``."""
        cells = torch.zeros_like(days)
        for slope, mode in zip(
            slopes.permute(2, 0, 1).contiguous(), self.module.modes, strict=True
        ):
            spans = days * slope.sum(dim=1).view(-1, 1, 1, 1) - torch.tensordot(slope, origins, 1)
            cells.addcmul_(mode, spans)
        return cells
