"""Three ways to train and explain the same network, each timed in a process of its own.

The plain recipe is the paper's: torch modules fed by a DataLoader, one member after another on
all threads, then shap's GradientExplainer with its defaults on two logits. Run `ensemble.py`.
"""

import resource
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from swelter.extension.inputs import Inputs, Layout
from swelter.extension.networks.member import Plan

BACKGROUND = 200


@dataclass(frozen=True)
class Job:
    """The work of one measurement, on random inputs: no kernel's time depends on the values."""

    folder: Path
    shape: tuple[int, int, int]
    train: int
    """Training days; a quarter as many more are validated on in each epoch."""
    members: int = 2
    epochs: int = 2
    explained: int = 256
    draws: int = 200
    repeats: int = 1
    """How often each day stands in an epoch."""

    @property
    def path(self) -> Path:
        """The fields' file."""
        return self.folder / f"{'x'.join(map(str, (self.train, *self.shape)))}.npy"

    @property
    def days(self) -> int:
        """Training and validation days."""
        return self.train * 5 // 4

    def write(self) -> None:
        """Make the fields, unless an earlier job has."""
        if not self.path.exists():
            fields = np.lib.format.open_memmap(self.path, "w+", "f4", (self.days, *self.shape))
            some = np.random.default_rng(0).standard_normal((64, *self.shape), np.float32)
            for day in range(self.days):
                fields[day] = some[day % len(some)]
            fields.flush()

    def open(self) -> tuple[Layout, Inputs, np.ndarray]:
        """Return the layout, the inputs and the labels."""
        fields, lat, lon = (tuple(range(size)) for size in self.shape)
        layout = Layout(("land", "co2"), tuple(map(str, fields)), lat, lon, (0, 0))
        scalars = np.random.default_rng(1).standard_normal((self.days, 2), np.float32)
        return layout, Inputs(scalars, np.load(self.path, mmap_mode="r")), scalars[:, 0] > 1.2

    def plan(self, seed: int) -> Plan:
        """Return one member's days."""
        train, validation = np.split(np.arange(self.days), [self.train])
        return Plan(seed, np.tile(train, self.repeats), np.tile(validation, self.repeats))

    def to_explain(self, inputs: Inputs) -> tuple[Inputs, Inputs]:
        """Return the explained days and their background."""
        return inputs.take(np.arange(self.explained) % self.days), inputs.take(slice(BACKGROUND))


def peak_bytes() -> int:
    """Return this process's largest resident size so far, mapped files included (Linux)."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's ru_maxrss starts from the size of the parent process.
    return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])


def swelter_train(job: Job, seed: int) -> Any:
    """Train one member, and return its weights."""
    from swelter.attribution.study import Training
    from swelter.attribution.training import train_members
    from swelter_plugins.architectures.convnext import ConvNext

    settings = Training(epochs=job.epochs, patience=job.epochs, device="cpu")
    return train_members(ConvNext(), *job.open(), [job.plan(seed)], settings)[0].weights


def swelter_explain(job: Job, weights: Any) -> None:
    """Explain with one member, maps and all."""
    from swelter.extension.networks.network import Network
    from swelter_plugins.architectures.convnext import ConvNext
    from swelter_plugins.explainers.expected_gradients import ExpectedGradients

    layout, inputs, _ = job.open()
    network = Network.restore(ConvNext(), layout, weights)
    ExpectedGradients(draws=job.draws).explain(network, *job.to_explain(inputs), seed=0, maps=True)


def plain_module(layout: Layout, logits: int) -> Any:
    """Return the network with so many outputs."""
    from torch import nn

    from swelter_plugins.architectures.convnext.module import combined_model

    module = combined_model(layout)
    module.joint[-1] = nn.Linear(module.joint[-1].in_features, logits)
    return module


def tensors(inputs: Inputs) -> list[Any]:
    """Return scalars and fields in memory, for torch."""
    import torch

    return [torch.tensor(inputs.scalars), torch.tensor(inputs.fields)]


def plain_train(job: Job) -> float:
    """Return the seconds that all members take, with the days already in memory."""
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    layout, inputs, extreme = job.open()
    columns = torch.tensor(inputs.scalars), torch.from_numpy(np.load(job.path))
    days = TensorDataset(*columns, torch.tensor(extreme).long())
    train, validation = (TensorDataset(*days[part]) for part in np.s_[: job.train, job.train :])
    criterion = torch.nn.CrossEntropyLoss(torch.tensor([1.0, 7.0]))
    start = time.perf_counter()
    for _ in range(job.members):
        module = plain_module(layout, logits=2)
        optimiser = torch.optim.AdamW(module.parameters(), lr=2.5e-4, weight_decay=0.02)
        for _ in range(job.epochs):
            module.train()
            for scalars, fields, labels in DataLoader(train, batch_size=32, shuffle=True):
                optimiser.zero_grad()
                criterion(module(scalars, fields), labels).backward()
                optimiser.step()
            module.eval()
            with torch.no_grad():
                for scalars, fields, labels in DataLoader(validation, batch_size=32):
                    criterion(module(scalars, fields), labels)
    return time.perf_counter() - start


def plain_explain(job: Job) -> float:
    """Return the seconds that shap takes for all members, once its explainer is made."""
    import shap

    layout, inputs, _ = job.open()
    days, background = map(tensors, job.to_explain(inputs))
    seconds = 0.0
    for _ in range(job.members):
        explainer = shap.GradientExplainer(plain_module(layout, logits=2), background)
        start = time.perf_counter()
        explainer.shap_values(days, nsamples=job.draws)
        seconds += time.perf_counter() - start
    return seconds


def captum_explain(job: Job) -> float:
    """Return the seconds that captum takes for all members, on one logit."""
    from captum.attr import GradientShap

    layout, inputs, _ = job.open()
    days, background = map(tensors, job.to_explain(inputs))
    # captum puts all draws of all the days that it is given through one pass.
    step = max(2**22 // (job.draws * inputs.fields[0].size), 1)
    start = time.perf_counter()
    for _ in range(job.members):
        explainer = GradientShap(plain_module(layout, logits=1).eval())
        for first in range(0, job.explained, step):
            some = tuple(each[first : first + step] for each in days)
            explainer.attribute(some, tuple(background), n_samples=job.draws)
    return time.perf_counter() - start
