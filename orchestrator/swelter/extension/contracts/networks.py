"""What architectures and explainers promise."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from swelter.attribution.blocks import Training
from swelter.attribution.training import train_members
from swelter.extension import Architecture, Explainer
from swelter.extension.inputs import Attribution, Inputs, Layout, PathPoints
from swelter.extension.networks.architecture import array_passes_of
from swelter.extension.networks.member import Plan
from swelter.extension.networks.network import Network
from swelter.extension.networks.passes import Passes
from swelter.extension.schemas import check_attribution

LAYOUT = Layout(
    ("spi30", "co2"), ("g500", "psl"), (40, 42, 44, 46, 48), (0, 2, 4, 6, 8, 10, 12), (44, 6)
)
BARE = Layout((), ("g500",), tuple(range(30, 39)), tuple(range(13)), (31, 2))


def random_days(layout: Layout, count: int, seed: int) -> Inputs:
    """Return standard normal inputs."""
    rng = np.random.default_rng(seed)
    shapes = (len(layout.scalars),), layout.field_shape
    return Inputs(*(rng.standard_normal((count, *shape), np.float32) for shape in shapes))


def architecture_promises(architecture: Architecture) -> Iterator[tuple[str, object]]:
    """Train twice for a few steps, and use the result."""
    bare = Network.untrained(architecture, BARE, seed=0).log_odds(random_days(BARE, 2, 0))
    yield "it builds without scalars, on a grid of odd size", np.isfinite(bare).all()

    days = random_days(LAYOUT, 160, seed=1)
    extreme = days.scalars[:, 0] + days.fields[:, 0, 2, 3] > 1
    plan = Plan(0, np.arange(120), np.arange(120, 160))
    settings = Training(epochs=2, device="cpu")
    first, second = (
        train_members(architecture, LAYOUT, days, extreme, [plan], settings)[0].weights
        for _ in range(2)
    )
    yield "it trains to finite weights", all(np.isfinite(each).all() for each in first.values())
    yield (
        "the same seed gives the same weights",
        all(np.array_equal(first[k], second[k]) for k in first),
    )

    network, again = (Network.restore(architecture, LAYOUT, first) for _ in range(2))
    log_odds, few = network.log_odds(days), days.take(np.arange(3))
    yield "its weights are all that it needs", np.array_equal(log_odds, again.log_odds(days))
    alone = np.allclose(network.log_odds(few), log_odds[:3], atol=1e-4)
    yield "a day's log-odds do not depend on the other days in a batch", alone
    split = network.head(few.scalars, network.encode(few.fields))
    yield "its encoder and head make up the whole", np.allclose(split, log_odds[:3], atol=1e-4)

    if array_passes_of(architecture):
        by_module = Passes(again.module).log_odds(few, np.arange(3))
        yield "its module and its arrays agree", np.allclose(by_module, log_odds[:3], atol=1e-4)

    halfway = PathPoints(np.array([5]), np.full((3, 1), 0.5, np.float32), np.ones(1, np.float32))
    gradients = network.integrate(few, days, halfway, maps=False)
    reached = np.isfinite(gradients.fields).all() and gradients.fields.any()
    yield "gradients reach its fields", reached


class _Sum(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.coefficients = nn.Parameter(torch.tensor([2.0, 0.0]))
        self.dropout = nn.Dropout(0.5)  # shows if the explainer goes into training mode

    def forward(self, scalars: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        return self.dropout(scalars @ self.coefficients - fields[:, 0, 2, 3])


class _Planted(Architecture):
    name: ClassVar[str] = "planted"

    def build(self, layout: Layout) -> nn.Module:
        return _Sum()


def explainer_promises(explainer: Explainer) -> Iterator[tuple[str, object]]:
    """Explain a linear network, whose Shapley values are known."""
    network = Network.untrained(_Planted(), LAYOUT, seed=0)
    days = random_days(LAYOUT, 6, seed=0)
    background = explainer.baseline(random_days(LAYOUT, 20, seed=1))

    def explain(*, maps: bool) -> Attribution:
        result = explainer.explain(network, days, background, seed=0, maps=maps)
        return check_attribution(explainer, result, len(days), LAYOUT)

    result, again = explain(maps=True), explain(maps=False)
    yield "it gives finite values of the right shapes", True
    same = np.allclose(result.scalars, again.scalars) and np.allclose(
        result.fields, again.fields, atol=1e-5
    )
    yield "the same seed gives the same totals, with or without maps", same
    yield "it leaves the network in evaluation mode", not network.module.training

    scalar = 2 * (days.scalars[:, 0] - background.scalars[:, 0].mean())
    field = background.fields[:, 0, 2, 3].mean() - days.fields[:, 0, 2, 3]
    errors = result.scalars[:, 0] - scalar, result.fields.sum(axis=1) - field
    yield "it finds a linear network's contributions", np.abs(errors).mean() < 0.25
    yield "an unused input gets nothing", np.abs(result.scalars[:, 1]).max() < 0.05
