"""The training loop: AdamW, stopped by the validation loss."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.optim.adamw import adamw

from swelter.attribution.member import Epoch, Member, Plan
from swelter.attribution.network import check_shapes
from swelter.attribution.runtime import (
    device_for,
    one_thread,
    resolve_device,
    seeded,
    using,
    without_subnormals,
)
from swelter.attribution.study import Training
from swelter.attribution.training.gradients import InTurn, Stacked, Step
from swelter.attribution.training.learner import DivergenceError, Learner
from swelter.extension import Architecture
from swelter.extension.inputs import Floats, Inputs, Layout

__all__ = ["DivergenceError", "resolve_device", "train_members"]

OnEpoch = Callable[[int, Epoch], object]


@one_thread()
@torch.enable_grad()
def train_members(
    architecture: Architecture,
    layout: Layout,
    inputs: Inputs,
    observed: NDArray[np.bool_ | np.floating],
    plans: Sequence[Plan],
    settings: Training,
    on_epoch: OnEpoch | None = None,
    *,
    stacked: bool | None = None,
) -> list[Member]:
    """Train one member for each plan.

    Unless members are stacked, each depends only on its own plan, to the last bit.

    Parameters
    ----------
    architecture, layout
        What to build.
    inputs, observed
        All days, and ``(day)`` either whether each is extreme or, as floats, its standardised
        anomaly. Days that no plan names are never read.
    plans
        The seed and the days of each member.
    settings
        The study's ``training`` block; ``members`` and ``refits`` are the caller's business.
    on_epoch
        Called with a plan's position and its newest `Epoch`. It may raise to end the training.
    stacked
        Whether all members share each pass; by default they do on a GPU. Stacked members keep
        their own initial weights and batch order, but share one stream for dropout.
    """
    check_shapes(layout, inputs)
    if len(observed) != len(inputs):
        raise ValueError(f"there are {len(observed)} labels for {len(inputs)} days of inputs")
    device = resolve_device(device_for("training", settings.device, architecture, layout))
    if stacked is None:
        stacked = device == "cuda" and architecture.stackable and len(plans) > 1
    report = on_epoch or (lambda position, record: None)
    positions = range(len(plans))
    members: dict[int, Member] = {}
    with using(device):
        for cohort in [positions] if stacked else [[position] for position in positions]:
            learners = {}
            for position in cohort:
                learner = Learner(architecture, layout, observed, plans[position], settings, device)
                if learner.solve(inputs):
                    fitted = learner.passes.log_odds(inputs, learner.train.days)
                    report(position, learner.validate(inputs, learner.train, fitted))
                    members[position] = learner.member()
                else:
                    learners[position] = learner
            if learners:
                days = np.concatenate([learner.train.days for learner in learners.values()])
                way = Stacked(architecture, inputs, days, device) if stacked else InTurn(inputs)
                with seeded(_dropout_seed(plans[cohort[0]]), device), without_subnormals():
                    _descend(learners, way, inputs, settings, report)
                members |= {position: learner.member() for position, learner in learners.items()}
    return [members[position] for position in positions]


def _descend(
    learners: dict[int, Learner],
    differentiate: Callable[[Step], list[Floats]],
    inputs: Inputs,
    settings: Training,
    report: OnEpoch,
) -> None:
    """Run epochs until every member has stopped. One that has stopped takes no further part."""
    while running := {each: position for position, each in learners.items() if not each.stopped}:
        days, batches = {}, {}
        for learner in running:
            days[learner], batches[learner] = learner.shuffle()
        seen: dict[Learner, list[Floats]] = {learner: [] for learner in running}
        for turn in range(max(map(len, batches.values()))):
            step = [(learner, own[turn]) for learner, own in batches.items() if turn < len(own)]
            for (learner, _), log_odds in zip(step, differentiate(step), strict=True):
                seen[learner].append(log_odds)
            _update([learner for learner, _ in step], settings)
        for learner, position in running.items():
            record = learner.validate(inputs, days[learner], np.concatenate(seen[learner]))
            with torch.random.fork_rng(devices=[]):  # the caller may use torch's generator too
                report(position, record)


def _update(learners: list[Learner], settings: Training) -> None:
    """Take one step of AdamW, with torch's default constants."""
    adamw(
        [learner.parameters for learner in learners],
        [learner.gradients for learner in learners],
        [learner.moments[0] for learner in learners],
        [learner.moments[1] for learner in learners],
        [],
        [learner.steps for learner in learners],
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=settings.learning_rate,
        weight_decay=settings.weight_decay,
        eps=1e-8,
        maximize=False,
    )


def _dropout_seed(plan: Plan) -> int:
    """Return a seed whose stream is not the one that drew the initial weights."""
    return int(np.random.SeedSequence([plan.seed, 1]).generate_state(1)[0])
