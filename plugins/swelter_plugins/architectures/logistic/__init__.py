"""Logistic regression on every cell and scalar: an architecture, and each study's baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from swelter.extension import Architecture, hookimpl

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.architecture import Work
    from swelter.extension.inputs import Inputs, Layout
    from swelter.extension.loss import Examples, Measured


class Logistic(Architecture):
    """Logistic regression with a ridge penalty that is chosen on the validation years."""

    name: ClassVar[str] = "logistic"

    def build(self, layout: Layout) -> nn.Module:
        from swelter_plugins.architectures.logistic.module import Linear

        return Linear(layout)

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        return False  # it is solved on the processor

    def solve(
        self, module: nn.Module, inputs: Inputs, train: Examples, validation: Examples
    ) -> bool:
        import torch

        from swelter_plugins.architectures.logistic.ridge import fit

        solution = fit(inputs, train, validation)
        module.load_state_dict({name: torch.tensor(each) for name, each in solution.items()})
        return True

    def solve_degrees(
        self, module: nn.Module, inputs: Inputs, train: Measured, validation: Measured
    ) -> bool:
        return self.solve(module, inputs, train, validation)


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``logistic``."""
    return [Logistic]
