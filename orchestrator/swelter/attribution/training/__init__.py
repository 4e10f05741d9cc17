"""Training the members of an ensemble: solved directly, or by gradient descent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swelter.attribution.blocks import Training
from swelter.attribution.training.progress import DivergenceError, OnEpoch, Progress
from swelter.extension import Architecture
from swelter.extension.inputs import Inputs, Layout
from swelter.extension.networks.architecture import array_passes_of, device_for, initial_weights
from swelter.extension.networks.member import Epoch, Member, Plan
from swelter.extension.networks.network import check_shapes
from swelter.extension.networks.runtime import resolve_device
from swelter.util.reductions import one_blas_thread

__all__ = ["DivergenceError", "resolve_device", "train_members"]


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
    report = on_epoch or (lambda position, epoch: None)
    members = {position: Progress(observed, plan, settings) for position, plan in enumerate(plans)}
    with one_blas_thread():
        for cohort in [members] if stacked else [dict([each]) for each in members.items()]:
            if not stacked and device == "cpu":
                ((position, progress),) = cohort.items()
                if epoch := _solve_on_arrays(architecture, layout, inputs, progress):
                    report(position, epoch)
                    continue
            # It imports torch, which takes longer than the models that were solved above.
            from swelter.attribution.training.descent import train_modules

            train_modules(architecture, layout, inputs, cohort, report, device, stacked=stacked)
    return [progress.member() for progress in members.values()]


def _solve_on_arrays(
    architecture: Architecture, layout: Layout, inputs: Inputs, progress: Progress
) -> Epoch | None:
    """Return a member's only epoch, if the architecture has `ArrayPasses` that solve it."""
    kind, weights = (
        array_passes_of(architecture),
        initial_weights(architecture, layout, progress.seed),
    )
    if not (kind and weights):
        return None
    passes, targets = kind(layout, weights), (progress.train, progress.validation)
    if not (solution := passes.solve(inputs, *targets)):
        return None
    for name, values in solution.items():
        passes.weights[name][...] = values
    fitted, predicted = (passes.log_odds(inputs, each.days) for each in targets)
    return progress.record(inputs, progress.train, fitted, predicted, lambda: passes.weights)
