"""The linear model's arithmetic, with the analogues' correction added."""

import math

import numpy as np

from swelter.attribution.analogues.design import ANALOGUES, MODES, rbf_kernel
from swelter.attribution.analogues.scales import neighbourhood
from swelter.extension.inputs import Attribution, Floats, Inputs, Layout, PathPoints
from swelter.extension.loss import Targets
from swelter.extension.networks.member import Weights
from swelter_plugins.architectures.flow_analogues.fitting import fit
from swelter_plugins.architectures.logistic.passes import LinearPasses, as_float32

POINTS_AT_ONCE = 256


class AnaloguePasses(LinearPasses):
    """A state is linear in the fields, so a straight path between two days stays straight in it.

    Path integrals therefore visit the grid once, and not once for each draw.
    """

    statistics = ("seed",)
    pattern_name = "pattern"

    def __init__(self, layout: Layout, weights: Weights) -> None:
        super().__init__(layout, weights)
        self.near = (..., *neighbourhood(layout))
        """Indexes the cells round the site, in anything that ends in ``(lat, lon)``."""

    @classmethod
    def initial_weights(cls, layout: Layout, random: np.random.Generator) -> Weights:
        """Draw the member's seed, and weights that only the randomisation check ever uses."""
        rows, columns = (part.stop - part.start for part in neighbourhood(layout))
        shapes = {
            "pattern": layout.field_shape,
            "modes": (MODES, len(layout.fields), rows, columns),
            "analogues": (ANALOGUES, MODES),
            "effects": (ANALOGUES,),
            "scalars": (len(layout.scalars),),
        }
        return {"seed": np.array(random.integers(2**62)), "intercept": np.zeros((), "f4")} | {
            name: random.standard_normal(shape, "f4") / math.sqrt(max(math.prod(shape), 1))
            for name, shape in shapes.items()
        }

    def solve(self, inputs: Inputs, train: Targets, validation: Targets) -> Weights:
        return fit(self.layout, int(self.weights["seed"]), inputs, train, validation)

    def circulation(self, fields: Floats) -> Floats:
        states = self._states(fields).sum(axis=1, keepdims=True)
        kernel = rbf_kernel(states, self.weights["analogues"])[:, 0]
        return super().circulation(fields) + np.vecdot(kernel, self.weights["effects"])

    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
    ) -> Attribution:
        result = super().integrate(days, background, paths, maps)
        fields = as_float32(background.fields)
        starts = self._states(fields)[paths.origins]
        origins = fields[self.near][paths.origins] if maps else None
        for some in self.blocks(len(days), starts.size):
            block = as_float32(days.fields[some])
            ends, start = self._states(block), starts.sum(axis=1)
            fractions = as_float32(paths.fractions[some])[..., None]
            gradients = self._gradients(
                start + fractions * (ends.sum(axis=1, keepdims=True) - start)
            )
            gradients *= as_float32(paths.weights)[:, None]
            at_origins = gradients.reshape(len(block), -1) @ np.hstack([*starts]).T
            result.fields[some] += (
                np.vecdot(ends, gradients.sum(axis=1, keepdims=True)) - at_origins
            )
            if result.maps is not None and origins is not None:
                result.maps[some][self.near] += self._by_cell(gradients, block[self.near], origins)
        return result

    def _states(self, fields: Floats) -> Floats:
        """Return ``(day, field, mode)``: each field's part in the state."""
        modes = self.weights["modes"].reshape(MODES, fields.shape[1], -1).transpose(1, 2, 0)
        return (fields[self.near].reshape(*fields.shape[:2], 1, -1) @ modes)[:, :, 0]

    def _gradients(self, states: Floats) -> Floats:
        """Return the gradient of the correction at ``(day, draw, mode)``."""
        analogues, gradients = self.weights["analogues"], np.empty(states.shape, np.float32)
        # Each analogue pulls towards itself, by its effect times the kernel's value.
        pulls = np.column_stack([analogues, np.ones(ANALOGUES, np.float32)])
        pulls *= self.weights["effects"][:, None]
        points, out = states.reshape(-1, MODES), gradients.reshape(-1, MODES)
        for first in range(0, len(points), POINTS_AT_ONCE):
            some = slice(first, first + POINTS_AT_ONCE)
            sums = rbf_kernel(points[some], analogues) @ pulls
            out[some] = sums[:, :-1] - points[some] * sums[:, -1:]
        return gradients

    def _by_cell(self, gradients: Floats, days: Floats, origins: Floats) -> Floats:
        """Return the correction's part in the maps near the site, given ``(day, draw, mode)``."""
        modes = self.weights["modes"]
        cells = days * np.tensordot(gradients.sum(axis=1), modes, 1)
        for gradient, mode in zip(as_float32(gradients.transpose(2, 0, 1)), modes, strict=True):
            cells -= mode * np.tensordot(gradient, origins, 1)
        return cells
