"""The protocol of a network architecture."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from swelter.extension.plugin import Plugin

if TYPE_CHECKING:
    from torch import nn

    from swelter.attribution.array_passes import ArrayPasses
    from swelter.attribution.passes import Passes
    from swelter.extension.inputs import Inputs, Layout
    from swelter.extension.loss import Labelled, Measured

Work = Literal["training", "explaining"]
SCALAR_WIDTHS, JOINT_WIDTHS = (15, 8), (64, 32, 8)
"""The hidden layers of the paper's head: the scalars' branch, and where it meets the fields."""
GPU_VALUES = 20_000
"""The values a day from which a GPU was measured to be faster. At a hundred it was far slower."""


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
        Deriving it from `swelter.attribution.modules.SplitModule` makes exact Shapley values cheap.
        """

    def passes(self, module: nn.Module, layout: Layout, device: str) -> Passes:
        """Return the forward and backward passes of a module. Override it to offer faster ones."""
        from swelter.attribution.passes import Passes

        return Passes(module, device)

    def array_passes(self) -> type[ArrayPasses] | None:
        """Return the module's arithmetic on NumPy arrays, if any. A CPU then needs no torch.

        The class is not given this plugin's options. If they matter, define it in this method.
        """
        return None

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        """Say whether ``device: auto`` should take a GPU. By default it does for large fields."""
        return math.prod(layout.field_shape) >= GPU_VALUES

    def solve(
        self, module: nn.Module, inputs: Inputs, train: Labelled, validation: Labelled
    ) -> bool:
        """Set the module's weights directly, in place, if the model is convex; say whether it did.

        By default nothing is solved, and the module is trained by gradient descent.
        """
        return False

    def solve_degrees(
        self, module: nn.Module, inputs: Inputs, train: Measured, validation: Measured
    ) -> bool:
        """Do as `solve` does, for the temperature anomaly and squared error."""
        return False
