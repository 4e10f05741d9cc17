"""Expected gradients: the estimator of shap's GradientExplainer, with stratified draws."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from swelter.extension import Explainer, hookimpl
from swelter.extension.inputs import Attribution, Inputs, PathPoints

if TYPE_CHECKING:
    from swelter.extension.networks.network import Network

DAYS_AT_ONCE = 256
"""These many days share their origins, which matters only with fewer draws than background days."""


class ExpectedGradients(Explainer):
    """The mean of gradient x (day - background day) over points between the two."""

    name: ClassVar[str] = "expected-gradients"

    draws: int = Field(200, ge=1, le=100_000)
    """Points for each day. The sampling error falls with the square root of this."""

    def explain(
        self, network: Network, days: Inputs, background: Inputs, *, seed: int, maps: bool
    ) -> Attribution:
        random = np.random.default_rng(seed)
        result = Attribution.zeros(days, maps=maps)
        for first in range(0, len(days), DAYS_AT_ONCE):
            rows = slice(first, first + DAYS_AT_ONCE)
            some = days.take(rows)
            paths = self.paths(len(some), len(background), random)
            result.add(rows, network.integrate(some, background, paths, maps=maps))
        return result

    def paths(self, days: int, background: int, random: np.random.Generator) -> PathPoints:
        """Draw a Latin hypercube for each day, over background days and distances along the line.

        Every background day that is drawn weighs the same, however often it is drawn.
        """
        origins = np.resize(random.permutation(background), self.draws)
        uses = np.bincount(origins)
        strata = random.permuted(np.tile(np.arange(self.draws), (days, 1)), axis=1)
        fractions = (strata + random.random(strata.shape)) / self.draws
        weights = 1 / (uses[origins] * np.count_nonzero(uses))
        return PathPoints(origins, fractions.astype(np.float32), weights.astype(np.float32))


@hookimpl
def swelter_explainers() -> list[type[Explainer]]:
    """Offer ``expected-gradients``."""
    return [ExpectedGradients]
