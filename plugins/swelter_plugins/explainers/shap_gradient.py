"""shap's own GradientExplainer: the paper's explainer, and the check on `expected-gradients`."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from swelter.extension import Explainer, hookimpl
from swelter.extension.inputs import Attribution, Inputs
from swelter.extension.networks.runtime import one_thread, using

if TYPE_CHECKING:
    from swelter.extension.networks.network import Network

DAYS_AT_ONCE = 32
"""shap holds several float64 copies of the maps of all the days that it is given."""


class ShapGradient(Explainer):
    """Expected gradients as the shap library computes them: the same estimate, far more slowly."""

    name: ClassVar[str] = "shap-gradient"

    draws: int = Field(200, ge=1, le=100_000)
    """Points for each day: shap's ``nsamples``."""

    def explain(
        self, network: Network, days: Inputs, background: Inputs, *, seed: int, maps: bool
    ) -> Attribution:
        with one_thread(), using(network.device):
            return self._by_shap(network, days, background, seed, maps)

    def _by_shap(
        self, network: Network, days: Inputs, background: Inputs, seed: int, maps: bool
    ) -> Attribution:
        import shap
        import torch

        def tensors(inputs: Inputs, rows: slice) -> list[torch.Tensor]:
            arrays = inputs.scalars[rows], inputs.fields[rows]
            return [
                torch.tensor(each, dtype=torch.float32, device=network.device) for each in arrays
            ]

        class OneColumn(torch.nn.Sequential):
            def forward(self, scalars: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
                # shap wants a column, and fails on an input that the module never reads.
                unread = 0 * (scalars.sum(dim=1) + fields[:, 0, 0, 0])
                return (self[0](scalars, fields) + unread).unsqueeze(1)

        explainer = shap.GradientExplainer(
            OneColumn(network.module), tensors(background, slice(None))
        )
        random = np.random.default_rng(seed)
        result = Attribution.zeros(days, maps=maps)
        callers_stream = np.random.get_state()  # noqa: NPY002 - shap reseeds the global generator
        try:
            for first in range(0, len(days), DAYS_AT_ONCE):
                rows = slice(first, first + DAYS_AT_ONCE)
                by_scalar, by_cell = explainer.shap_values(
                    tensors(days, rows), nsamples=self.draws, rseed=int(random.integers(2**32))
                )
                cells = by_cell[..., 0]
                result.add(rows, Attribution(by_scalar[..., 0], cells.sum(axis=(2, 3)), cells))
        finally:
            np.random.set_state(callers_stream)  # noqa: NPY002
        return result


@hookimpl
def swelter_explainers() -> list[type[Explainer]]:
    """Offer ``shap-gradient``."""
    return [ShapGradient]
