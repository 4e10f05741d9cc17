"""Training and explaining one network, beside plain torch, shap and captum.

    python benchmarks/ensemble.py [--rounds 3]

Each peer gets the same module, days, background and draws, with one output. All run on one thread,
in turns. A figure is the least processor time of the rounds, for each unit of
work; swelter is given more days, to be measurable. The inputs are random: no kernel's time depends
on the values. It takes under a minute.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import shap
import torch
from captum import attr
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from swelter.attribution.blocks import Training
from swelter.attribution.training import train_members
from swelter.extension import Architecture, Explainer, Inputs, Layout
from swelter.extension.networks.member import Plan
from swelter.extension.networks.network import Network
from swelter_plugins.architectures.convnext import ConvNext
from swelter_plugins.architectures.flow_analogues import FlowAnalogues
from swelter_plugins.architectures.timm import Timm
from swelter_plugins.explainers.exact_shapley import ExactShapley
from swelter_plugins.explainers.expected_gradients import ExpectedGradients
from swelter_plugins.explainers.integrated_gradients import IntegratedGradients

PAPER, CORDOBA = (3, 58, 125), (2, 6, 9)
BACKGROUND, DRAWS, STEPS = 200, 200, 64
VALUES_A_PASS = 2**22
"""captum puts all draws of all the days that it is given through one pass."""


@dataclass(frozen=True)
class Data:
    """Random days, of which the last fifth is validated on."""

    layout: Layout
    inputs: Inputs
    extreme: np.ndarray

    @classmethod
    def random(cls, shape: tuple[int, int, int], train: int) -> "Data":
        """Return ``train`` days and a quarter as many more, with fields ``(field, lat, lon)``."""
        fields, lat, lon = (tuple(range(size)) for size in shape)
        layout = Layout(("land", "co2"), tuple(map(str, fields)), lat, lon, (3, 4))
        draw, days = np.random.default_rng(0).standard_normal, train * 5 // 4
        inputs = Inputs(draw((days, 2), np.float32), draw((days, *shape), np.float32))
        return cls(layout, inputs, inputs.scalars[:, 0] > 1.2)

    @property
    def plan(self) -> Plan:
        """The training and the validation days."""
        return Plan(0, *np.split(np.arange(len(self.inputs)), [round(len(self.inputs) * 0.8)]))

    def tensors(self, days: slice) -> tuple[Tensor, Tensor]:
        """Return the scalars and the fields of some days, without copying them."""
        some = self.inputs.take(days)
        return torch.from_numpy(some.scalars), torch.from_numpy(some.fields)


class OneColumn(nn.Sequential):
    """A module's log-odds as ``(day, 1)``, which shap needs."""

    def forward(self, scalars: Tensor, fields: Tensor) -> Tensor:
        """Run the module."""
        return self[0](scalars, fields).unsqueeze(1)


def two_logits(architecture: Architecture, layout: Layout) -> nn.Module:
    """Return a module with the paper's two outputs."""
    module = architecture.build(layout)
    module.joint[-1] = nn.Linear(module.joint[-1].in_features, 2)
    return module


def plain_train(architecture: Architecture, data: Data, epochs: int) -> None:
    """Train as the paper's authors do: an ordinary module, fed by a DataLoader."""
    days = TensorDataset(*data.tensors(slice(None)), torch.tensor(data.extreme).long())
    count = len(data.plan.train)
    train, validation = (TensorDataset(*days[part]) for part in np.s_[:count, count:])
    criterion = nn.CrossEntropyLoss(torch.tensor([1.0, 7.0]))
    module = two_logits(architecture, data.layout)
    optimiser = torch.optim.AdamW(module.parameters(), lr=2.5e-4, weight_decay=0.02)
    for _ in range(epochs):
        module.train()
        for scalars, fields, labels in DataLoader(train, batch_size=32, shuffle=True):
            optimiser.zero_grad()
            criterion(module(scalars, fields), labels).backward()
            optimiser.step()
        module.eval()
        with torch.no_grad():
            for scalars, fields, labels in DataLoader(validation, batch_size=32):
                criterion(module(scalars, fields), labels)


def swelter_train(architecture: Architecture, data: Data, epochs: int) -> None:
    """Train one member."""
    settings = Training(epochs=epochs, patience=epochs, device="cpu")
    train_members(architecture, data.layout, data.inputs, data.extreme, [data.plan], settings)


def swelter_explain(explainer: Explainer, network: Network, data: Data, days: int) -> None:
    """Explain some days, with their maps."""
    background = explainer.baseline(data.inputs.take(slice(BACKGROUND)))
    explainer.explain(network, data.inputs.take(slice(days)), background, seed=0, maps=True)


def shap_gradients(module: nn.Module, data: Data, days: int) -> None:
    """Explain some days by expected gradients, for each column of the module's output."""
    explainer = shap.GradientExplainer(module, list(data.tensors(slice(BACKGROUND))))
    explainer.shap_values(list(data.tensors(slice(days))), nsamples=DRAWS)


def captum_gradients(module: nn.Module, data: Data, days: int) -> None:
    """Explain some days by expected gradients."""
    for some in _passes(data, days, DRAWS):
        attr.GradientShap(module).attribute(some, data.tensors(slice(BACKGROUND)), n_samples=DRAWS)


def captum_integrated(module: nn.Module, data: Data, days: int) -> None:
    """Explain some days by integrated gradients from the mean background day."""
    mean = tuple(each.mean(dim=0, keepdim=True) for each in data.tensors(slice(BACKGROUND)))
    for some in _passes(data, days, STEPS):
        attr.IntegratedGradients(module).attribute(some, mean, n_steps=STEPS)


def captum_shapley(module: nn.Module, data: Data, days: int) -> None:
    """Explain some days by exact Shapley values against each background day."""
    background = data.tensors(slice(BACKGROUND))
    players = torch.tensor([[1, 2]]), torch.zeros((1, *data.layout.field_shape), dtype=torch.long)
    for day in range(days):
        pairs = zip(data.tensors(slice(day, day + 1)), background, strict=True)
        repeated = tuple(each.expand_as(like) for each, like in pairs)
        attr.ShapleyValues(module).attribute(repeated, background, feature_mask=players)


def _passes(data: Data, days: int, draws: int) -> Iterator[tuple[Tensor, Tensor]]:
    step = max(VALUES_A_PASS // (draws * data.inputs.fields[0].size), 1)
    return (data.tensors(slice(first, min(first + step, days))) for first in range(0, days, step))


Way = tuple[Callable[[int], None], int]
"""A function of the units of work, and how many it is given."""


def stages(
    architecture: Architecture, data: Data, many: int, few: int
) -> Iterator[tuple[str, dict[str, Way]]]:
    """Yield the ways of each stage. swelter explains ``many`` days, and a peer ``few``."""
    if not isinstance(architecture, FlowAnalogues):  # it is solved, and has no peer for that
        ours, plain = (partial(f, architecture, data) for f in (swelter_train, plain_train))
        epochs = 8 if isinstance(architecture, ConvNext) else 1
        yield "an epoch", {"swelter": (ours, epochs), "torch": (plain, 1)}
    module = Network.untrained(architecture, data.layout, seed=0).module
    network = Network.untrained(architecture, data.layout, seed=0)
    peers = {
        ExpectedGradients(draws=DRAWS): {
            "shap": partial(shap_gradients, OneColumn(module)),
            "captum": partial(captum_gradients, module),
        },
        IntegratedGradients(steps=STEPS): {"captum": partial(captum_integrated, module)},
        ExactShapley(): {"captum": partial(captum_shapley, module)},
    }
    for explainer, others in peers.items():
        ways = {"swelter": (partial(swelter_explain, explainer, network, data), many)}
        yield explainer.name, ways | {name: (partial(f, data), few) for name, f in others.items()}


def least_seconds(ways: dict[str, Way], rounds: int) -> dict[str, float]:
    """Return each way's least processor time for a unit of work, so that warming up is left out."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name, (function, units) in ways.items():
            start = time.process_time()
            function(units)
            seconds[name].append((time.process_time() - start) / units)
    return {name: min(each) for name, each in seconds.items()}


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    small, large = Data.random(CORDOBA, 1600), Data.random(PAPER, 640)
    cases = [
        (ConvNext(), small, 512, 8),
        (ConvNext(), large, 128, 1),
        (FlowAnalogues(), small, 512, 32),
        (FlowAnalogues(), large, 128, 1),
        (Timm(), small, 2, 2),
    ]
    table = Table("architecture", "fields", "an epoch, or a day explained", "ms", "peers' time")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for architecture, data, many, few in cases:
            shape = " x ".join(map(str, data.layout.field_shape))
            for stage, ways in stages(architecture, data, many, few):
                seconds = least_seconds(ways, rounds)
                ours = seconds.pop("swelter")
                ratios = ", ".join(f"{name} {each / ours:.1f}x" for name, each in seconds.items())
                table.add_row(architecture.name, shape, stage, f"{1000 * ours:.2f}", ratios)
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
