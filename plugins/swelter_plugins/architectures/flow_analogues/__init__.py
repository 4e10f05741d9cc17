"""A smooth linear pattern, corrected by the likeness of the nearby flow to analogue days."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from swelter.extension import Architecture, hookimpl

if TYPE_CHECKING:
    from torch import nn

    from swelter.attribution.passes import Passes
    from swelter.extension.architecture import Work
    from swelter.extension.inputs import Inputs, Layout
    from swelter.extension.loss import Labelled, Measured


class FlowAnalogues(Architecture):
    """A smooth pattern of weights, corrected by analogues of the circulation near the site."""

    name: ClassVar[str] = "flow-analogues"

    def build(self, layout: Layout) -> nn.Module:
        from swelter_plugins.architectures.flow_analogues.module import AnalogueModel

        return AnalogueModel(layout)

    def passes(self, module: nn.Module, layout: Layout, device: str) -> Passes:
        from swelter_plugins.architectures.flow_analogues.passes import ProjectedPasses

        return ProjectedPasses(module, device)

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        return False  # it is solved on the processor, and explained in a few dimensions

    def solve(
        self, module: nn.Module, inputs: Inputs, train: Labelled, validation: Labelled
    ) -> bool:
        from swelter_plugins.architectures.flow_analogues.fitting import fit
        from swelter_plugins.architectures.flow_analogues.module import AnalogueModel

        assert isinstance(module, AnalogueModel)
        return fit(module, inputs, train)

    def solve_degrees(
        self, module: nn.Module, inputs: Inputs, train: Measured, validation: Measured
    ) -> bool:
        from swelter_plugins.architectures.flow_analogues.fitting import fit_degrees
        from swelter_plugins.architectures.flow_analogues.module import AnalogueModel

        assert isinstance(module, AnalogueModel)
        return fit_degrees(module, inputs, train, validation)


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``flow-analogues``."""
    return [FlowAnalogues]
