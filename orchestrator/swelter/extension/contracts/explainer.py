"""What an explainer promises."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from swelter.extension import Architecture, Explainer
from swelter.extension.contracts.architecture import LAYOUT, random_days
from swelter.extension.inputs import Attribution, Layout
from swelter.extension.networks.network import Network
from swelter.extension.schemas import check_attribution


class _Sum(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.slopes = nn.Parameter(torch.tensor([2.0, 0.0]))
        self.dropout = nn.Dropout(0.5)  # shows if the explainer goes into training mode

    def forward(self, scalars: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        return self.dropout(scalars @ self.slopes - fields[:, 0, 2, 3])


class _Planted(Architecture):
    name: ClassVar[str] = "planted"

    def build(self, layout: Layout) -> nn.Module:
        return _Sum()


def promises(explainer: Explainer) -> Iterator[tuple[str, object]]:
    """Explain a linear network, whose Shapley values are known."""
    network = Network.untrained(_Planted(), LAYOUT, seed=0)
    days = random_days(LAYOUT, 6, seed=0)
    background = explainer.baseline(random_days(LAYOUT, 20, seed=1))

    def explain(*, maps: bool) -> Attribution:
        found = explainer.explain(network, days, background, seed=0, maps=maps)
        return check_attribution(explainer, found, len(days), LAYOUT)

    found, again = explain(maps=True), explain(maps=False)
    yield "it gives finite values of the right shapes", True
    same = np.allclose(found.scalars, again.scalars) and np.allclose(
        found.fields, again.fields, atol=1e-5
    )
    yield "the same seed gives the same totals, with or without maps", same
    yield "it leaves the network in evaluation mode", not network.module.training

    scalar = 2 * (days.scalars[:, 0] - background.scalars[:, 0].mean())
    field = background.fields[:, 0, 2, 3].mean() - days.fields[:, 0, 2, 3]
    errors = found.scalars[:, 0] - scalar, found.fields.sum(axis=1) - field
    yield "it finds a linear network's contributions", np.abs(errors).mean() < 0.25
    yield "an unused input gets nothing", np.abs(found.scalars[:, 1]).max() < 0.05
