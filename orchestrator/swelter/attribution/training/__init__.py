"""The training loop: AdamW, stopped by the validation loss."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swelter.attribution.study import Training
from swelter.attribution.training.learner import DivergenceError, Learner
from swelter.attribution.training.with_arrays import ArrayLearner
from swelter.extension import Architecture
from swelter.extension.inputs import Floats, Inputs, Layout
from swelter.extension.networks.architecture import array_passes_of, device_for
from swelter.extension.networks.member import Epoch, Member, Plan
from swelter.extension.networks.network import check_shapes
from swelter.extension.networks.runtime import resolve_device

__all__ = ["DivergenceError", "resolve_device", "train_members"]

OnEpoch = Callable[[int, Epoch], object]
Differentiate = Callable[[Any], list[Floats]]
"""Given members, each with its batch, it fills their gradients and returns their log-odds."""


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
    kind: type[Learner] = ArrayLearner
    if stacked or device != "cpu" or not array_passes_of(architecture):
        from swelter.attribution.training.with_torch import TorchLearner

        kind = TorchLearner
    report = on_epoch or (lambda position, record: None)
    positions = range(len(plans))
    members: dict[int, Member] = {}
    with kind.computing(device):
        for cohort in [positions] if stacked else [[position] for position in positions]:
            learners = {}
            for position in cohort:
                learner = kind(architecture, layout, observed, plans[position], settings, device)
                if learner.solve(inputs):
                    fitted = learner.passes.log_odds(inputs, learner.train.days)
                    report(position, learner.validate(inputs, learner.train, fitted))
                    members[position] = learner.member()
                else:
                    learners[position] = learner
            if learners:
                together = list(learners.values())
                with together[0].descending():
                    _descend(learners, _gradients(together, inputs, stacked), inputs, report)
                members |= {position: learner.member() for position, learner in learners.items()}
    return [members[position] for position in positions]


def _gradients(learners: list[Learner], inputs: Inputs, stacked: bool) -> Differentiate:
    """Return what fills the gradients of a step: in one pass, or member by member."""
    if not stacked:
        return lambda step: [learner.differentiate(inputs, batch) for learner, batch in step]
    from swelter.attribution.training.stacked import Stacked

    days = np.concatenate([learner.train.days for learner in learners])
    return Stacked(learners[0].architecture, inputs, days, learners[0].device)


def _descend(
    learners: dict[int, Learner], differentiate: Differentiate, inputs: Inputs, report: OnEpoch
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
            first = step[0][0]
            first.update([learner for learner, _ in step], first.settings)
        for learner, position in running.items():
            record = learner.validate(inputs, days[learner], np.concatenate(seen[learner]))
            with learner.interrupted():
                report(position, record)
