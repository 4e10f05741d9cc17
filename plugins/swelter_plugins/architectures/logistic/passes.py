"""The arithmetic of log-odds that are linear in the inputs."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from swelter.extension.inputs import Attribution, Days, Floats, Inputs, Layout, PathPoints
from swelter.extension.loss import Examples
from swelter.extension.networks.array_passes import ArrayPasses
from swelter.extension.networks.member import Weights

INITIAL_SPREAD = 0.01
VALUES_AT_ONCE = 2**20


class LinearPasses(ArrayPasses):
    """Each day is a product of its own, so that its value does not depend on its company."""

    statistics = ("penalty",)
    pattern_name: ClassVar[str] = "fields"
    """Of the weights ``(field, lat, lon)``."""

    @classmethod
    def initial_weights(cls, layout: Layout, random: np.random.Generator) -> Weights:
        shapes = {"scalars": (len(layout.scalars),), "fields": layout.field_shape}
        drawn = {k: INITIAL_SPREAD * random.standard_normal(v, "f4") for k, v in shapes.items()}
        return drawn | {name: np.zeros((), np.float32) for name in ("intercept", "penalty")}

    def solve(self, inputs: Inputs, train: Examples, validation: Examples) -> Weights | None:
        from swelter_plugins.architectures.logistic.ridge import fit

        return fit(inputs, train, validation)

    def log_odds(self, inputs: Inputs, days: Days) -> Floats:
        parts = (inputs.take(days[some]) for some in self.blocks(len(days)))
        found = [self.head(part.scalars, self.encode(part.fields)) for part in parts]
        return np.concatenate([np.empty(0, np.float32), *found])

    def encode(self, fields: Floats) -> Floats:
        found = [self.circulation(single(fields[some])) for some in self.blocks(len(fields))]
        return np.concatenate([np.empty(0, np.float32), *found])[:, None]

    def head(self, scalars: Floats, embedding: Floats) -> Floats:
        own = (single(scalars) * self.weights["scalars"]).sum(axis=1)
        return own + single(embedding)[:, 0] + self.weights["intercept"]

    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
    ) -> Attribution:
        # The gradient is constant, so the paths might as well all start from their mean.
        shares = single(np.bincount(paths.origins, paths.weights, len(background)))
        scalars, fields = (
            np.tensordot(shares, single(each), 1)
            for each in (background.scalars, background.fields)
        )
        result, whole = Attribution.zeros(days, maps=maps), shares.sum()
        for some in self.blocks(len(days)):
            cells = self.weights[self.pattern_name] * (whole * single(days.fields[some]) - fields)
            by_scalar = self.weights["scalars"] * (whole * single(days.scalars[some]) - scalars)
            result.add(some, Attribution(by_scalar, cells.sum(axis=(2, 3)), cells))
        return result

    def circulation(self, fields: Floats) -> Floats:
        """Return the fields' term ``(day)`` for a block of days."""
        return np.vecdot(fields.reshape(len(fields), -1), self.weights[self.pattern_name].ravel())

    def blocks(self, days: int, values_a_day: int = 1024) -> Iterator[slice]:
        """Yield as many days at a time as keep the memory bounded."""
        step = max(VALUES_AT_ONCE // max(math.prod(self.layout.field_shape), values_a_day), 1)
        return (slice(first, first + step) for first in range(0, days, step))


def single(values: np.ndarray) -> Floats:
    """Return values in single precision and in order, copied only if they are not."""
    return np.ascontiguousarray(values, np.float32)
