"""Integrated gradients (Sundararajan et al. 2017) from the mean background day."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from swelter.extension import Explainer, hookimpl
from swelter.extension.inputs import Attribution, Inputs, PathPoints

if TYPE_CHECKING:
    from swelter.extension.networks.network import Network


class IntegratedGradients(Explainer):
    """The gradient integrated along the line from the mean background day. Nothing is random."""

    name: ClassVar[str] = "integrated-gradients"

    steps: int = Field(64, ge=1, le=4096)
    """Points on the line, placed by Gauss-Legendre quadrature."""

    def baseline(self, background: Inputs) -> Inputs:
        return Inputs(
            background.scalars.mean(axis=0, keepdims=True),
            background.fields.mean(axis=0, keepdims=True),
        )

    def explain(
        self, network: Network, days: Inputs, background: Inputs, *, seed: int, maps: bool
    ) -> Attribution:
        nodes, weights = np.polynomial.legendre.leggauss(self.steps)
        fractions = np.tile((nodes + 1) / 2, (len(days), 1)).astype(np.float32)
        paths = PathPoints(
            np.zeros(self.steps, np.intp), fractions, (weights / 2).astype(np.float32)
        )
        return network.integrate(days, background, paths, maps=maps)


@hookimpl
def swelter_explainers() -> list[type[Explainer]]:
    """Offer ``integrated-gradients``."""
    return [IntegratedGradients]
