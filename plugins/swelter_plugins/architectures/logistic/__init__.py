"""Logistic regression on every cell and scalar: an architecture, and each study's baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from swelter.extension import Architecture, hookimpl

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.inputs import Inputs, Layout
    from swelter.extension.loss import Targets
    from swelter.extension.networks.architecture import Work
    from swelter.extension.networks.array_passes import ArrayPasses


class Logistic(Architecture):
    """Logistic regression with a ridge penalty that is chosen on the validation years."""

    name: ClassVar[str] = "logistic"

    def build(self, layout: Layout) -> nn.Module:
        from swelter_plugins.architectures.logistic.module import Linear

        return Linear(layout)

    def array_passes(self) -> type[ArrayPasses]:
        from swelter_plugins.architectures.logistic.passes import LinearPasses

        return LinearPasses

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        return False  # it is solved on the processor

    def solve(self, module: nn.Module, inputs: Inputs, train: Targets, validation: Targets) -> bool:
        from swelter.extension.networks.building import load_weights
        from swelter_plugins.architectures.logistic.ridge import fit

        load_weights(module, fit(inputs, train, validation))
        return True

    def solve_degrees(
        self, module: nn.Module, inputs: Inputs, train: Targets, validation: Targets
    ) -> bool:
        return self.solve(module, inputs, train, validation)


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``logistic``."""
    return [Logistic]
