"""The arithmetic of log-odds that are linear in the inputs."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from swelter.extension.inputs import Attribution, Days, Floats, Inputs, Layout, PathPoints
from swelter.extension.loss import Targets
from swelter.extension.networks.array_passes import ArrayPasses
from swelter.extension.networks.member import Weights
from swelter_plugins.architectures.logistic.ridge import fit

INITIAL_SD = 0.01
VALUES_AT_ONCE = 2**20


class LinearPasses(ArrayPasses):
    """One dot product for each day, so that results do not depend on the batch."""

    statistics = ("penalty",)
    pattern_name: ClassVar[str] = "fields"
    """The name of the weights ``(field, lat, lon)``."""

    @classmethod
    def initial_weights(cls, layout: Layout, random: np.random.Generator) -> Weights:
        shapes = {"scalars": (len(layout.scalars),), "fields": layout.field_shape}
        drawn = {k: INITIAL_SD * random.standard_normal(v, "f4") for k, v in shapes.items()}
        return drawn | {name: np.zeros((), np.float32) for name in ("intercept", "penalty")}

    def solve(self, inputs: Inputs, train: Targets, validation: Targets) -> Weights | None:
        return fit(inputs, train, validation)

    def log_odds(self, inputs: Inputs, days: Days) -> Floats:
        parts = (inputs.take(days[some]) for some in self.blocks(len(days)))
        values = [self.head(part.scalars, self.encode(part.fields)) for part in parts]
        return np.concatenate([np.empty(0, np.float32), *values])

    def encode(self, fields: Floats) -> Floats:
        values = [self.circulation(as_float32(fields[some])) for some in self.blocks(len(fields))]
        return np.concatenate([np.empty(0, np.float32), *values])[:, None]

    def head(self, scalars: Floats, embedding: Floats) -> Floats:
        by_scalars = (as_float32(scalars) * self.weights["scalars"]).sum(axis=1)
        return by_scalars + as_float32(embedding)[:, 0] + self.weights["intercept"]

    def integrate(
        self, days: Inputs, background: Inputs, paths: PathPoints, maps: bool
    ) -> Attribution:
        # The gradient is constant, so all paths can start from the weighted mean of their origins.
        shares = as_float32(np.bincount(paths.origins, paths.weights, len(background)))
        scalars, fields = (
            np.tensordot(shares, as_float32(each), 1)
            for each in (background.scalars, background.fields)
        )
        result, whole = Attribution.zeros(days, maps=maps), shares.sum()
        for some in self.blocks(len(days)):
            cells = self.weights[self.pattern_name] * (
                whole * as_float32(days.fields[some]) - fields
            )
            by_scalar = self.weights["scalars"] * (whole * as_float32(days.scalars[some]) - scalars)
            result.add(some, Attribution(by_scalar, cells.sum(axis=(2, 3)), cells))
        return result

    def circulation(self, fields: Floats) -> Floats:
        """Return the fields' term ``(day)`` for a block of days."""
        return np.vecdot(fields.reshape(len(fields), -1), self.weights[self.pattern_name].ravel())

    def blocks(self, days: int, values_a_day: int = 1024) -> Iterator[slice]:
        """Yield as many days at a time as keep the memory bounded."""
        step = max(VALUES_AT_ONCE // max(math.prod(self.layout.field_shape), values_a_day), 1)
        return (slice(first, first + step) for first in range(0, days, step))


def as_float32(values: np.ndarray) -> Floats:
    """Return values in single precision and in order, copied only if they are not."""
    return np.ascontiguousarray(values, np.float32)
