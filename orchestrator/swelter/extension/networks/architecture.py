"""The protocol of a network architecture."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from swelter.extension.plugin import Plugin

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.inputs import Inputs, Layout
    from swelter.extension.loss import ClassTargets, RegressionTargets
    from swelter.extension.networks.array_passes import ArrayPasses
    from swelter.extension.networks.member import Weights
    from swelter.extension.networks.passes import Passes

Work = Literal["training", "explaining"]
GPU_VALUES = 20_000
"""The values a day from which a GPU was measured to be faster. At a hundred it was far slower."""
REPLACED_BY_ARRAYS = ("build", "passes", "solve", "solve_degrees")
"""The methods that `ArrayPasses` replace. A subclass that overrides one does not inherit them."""


class Architecture(Plugin):
    """Build a torch module that gives one number for each day.

    One copy is trained to give the log-odds of an extreme day, and others the temperature anomaly.
    """

    kind: ClassVar[str] = "architecture"
    stackable: ClassVar[bool] = True
    """Whether ``torch.vmap`` can run the module. If not, a GPU trains members one at a time."""

    @abstractmethod
    def build(self, layout: Layout) -> nn.Module:
        """Return an untrained module. torch's generator has been seeded.

        Its ``forward(scalars, fields)`` takes float32 ``(day, scalar)`` and
        ``(day, field, lat, lon)`` and returns ``(day)``. There may be no scalars.
        Deriving it from `SplitModule` makes exact Shapley values cheap.
        """

    def passes(self, module: nn.Module, layout: Layout, device: str) -> Passes:
        """Return the forward and backward passes of a module. Override it to offer faster ones."""
        from swelter.extension.networks.passes import Passes

        return Passes(module, device)

    def array_passes(self) -> type[ArrayPasses] | None:
        """Return the module's arithmetic on NumPy arrays, if any. A CPU then uses it instead.

        The class is not given this plugin's options. If they matter, define it in this method.
        """
        return None

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        """Say whether ``device: auto`` should take a GPU. By default it does for large fields."""
        return math.prod(layout.field_shape) >= GPU_VALUES

    def solve(
        self, module: nn.Module, inputs: Inputs, train: ClassTargets, validation: ClassTargets
    ) -> bool:
        """Set the module's weights directly, in place, if the model is convex; say whether it did.

        By default nothing is solved, and the module is trained by gradient descent.
        """
        return False

    def solve_degrees(
        self,
        module: nn.Module,
        inputs: Inputs,
        train: RegressionTargets,
        validation: RegressionTargets,
    ) -> bool:
        """Do as `solve` does, for the temperature anomaly and squared error."""
        return False


def array_passes_of(architecture: Architecture) -> type[ArrayPasses] | None:
    """Return an architecture's `ArrayPasses`, unless it is a subclass that computes differently."""
    kind = type(architecture)
    owner = next(each for each in kind.__mro__ if "array_passes" in vars(each))
    inherited = all(
        getattr(kind, name) is getattr(owner, name, None) for name in REPLACED_BY_ARRAYS
    )
    return architecture.array_passes() if inherited else None


def initial_weights(architecture: Architecture, layout: Layout, seed: int) -> Weights | None:
    """Return the weights that a member starts from on any device, if `ArrayPasses` draw them."""
    passes = array_passes_of(architecture)
    if not passes:
        return None
    # The seed alone gives the stream that orders the batches.
    drawn = passes.initial_weights(layout, np.random.default_rng([seed, 2]))
    return {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in drawn.items()}


def device_for(work: Work, device: str, architecture: Architecture, layout: Layout) -> str:
    """Return the setting ``training.device``, with ``cpu`` for ``auto`` where a GPU is slower.

    The number of cores has no say, or results would depend on it.
    """
    return "cpu" if device == "auto" and not architecture.faster_on_gpu(layout, work) else device
