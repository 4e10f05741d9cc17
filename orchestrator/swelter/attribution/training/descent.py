"""The training loop: torch's AdamW, stopped by the validation loss."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch

from swelter.attribution.training.learner import Learner, update
from swelter.attribution.training.progress import OnEpoch, Progress
from swelter.attribution.training.stacked import Stacked, Step
from swelter.extension import Architecture
from swelter.extension.inputs import Floats, Inputs, Layout
from swelter.extension.networks.runtime import one_thread, seeded, using

Differentiate = Callable[[Step], list[Floats]]
"""Given members, each with its batch, it fills their gradients and returns their log-odds."""


def train_modules(
    architecture: Architecture,
    layout: Layout,
    inputs: Inputs,
    members: Mapping[int, Progress],
    on_epoch: OnEpoch,
    device: str,
    *,
    stacked: bool,
) -> None:
    """Train some members side by side, by their position. Each `Progress` keeps the result."""
    with one_thread(), torch.enable_grad(), using(device):
        learners = {}
        for position, progress in members.items():
            learner = Learner(architecture, layout, progress, device, stacked=stacked)
            if epoch := learner.solve(inputs):
                on_epoch(position, epoch)
            else:
                learners[learner] = position
        if not learners:
            return

        def one_by_one(step: Step) -> list[Floats]:
            return [learner.differentiate(inputs, batch) for learner, batch in step]

        days = np.concatenate([learner.progress.train.days for learner in learners])
        differentiate = Stacked(architecture, inputs, days, device) if stacked else one_by_one
        with _flushing_denormals(), seeded(next(iter(learners)).dropout_seed, device):
            _descend(learners, differentiate, inputs, on_epoch)


def _descend(
    positions: Mapping[Learner, int],
    differentiate: Differentiate,
    inputs: Inputs,
    on_epoch: OnEpoch,
) -> None:
    """Run epochs until every member has stopped. One that has stopped takes no further part."""
    while running := [learner for learner in positions if not learner.progress.stopped]:
        days, batches = {}, {}
        for learner in running:
            days[learner], batches[learner] = learner.progress.shuffle()
        outputs: dict[Learner, list[Floats]] = {learner: [] for learner in running}
        for number in range(max(map(len, batches.values()))):
            step = [(each, its[number]) for each, its in batches.items() if number < len(its)]
            for (learner, _), log_odds in zip(step, differentiate(step), strict=True):
                outputs[learner].append(log_odds)
            update([learner for learner, _ in step])
        for learner in running:
            epoch = learner.validate(inputs, days[learner], np.concatenate(outputs[learner]))
            with torch.random.fork_rng(devices=[]):  # the caller may use torch's generator too
                on_epoch(positions[learner], epoch)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Round to zero below 1e-38, where a dead unit's momentum settles and processors crawl."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
