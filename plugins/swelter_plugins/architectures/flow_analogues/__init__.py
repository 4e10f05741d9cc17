"""A smooth linear pattern, corrected by the similarity of the nearby flow to analogue days."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from swelter.extension import Architecture, hookimpl

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.inputs import Inputs, Layout
    from swelter.extension.loss import Targets
    from swelter.extension.networks.architecture import Work
    from swelter.extension.networks.array_passes import ArrayPasses


class FlowAnalogues(Architecture):
    """A smooth pattern of weights, corrected by analogues of the circulation near the site."""

    name: ClassVar[str] = "flow-analogues"

    def build(self, layout: Layout) -> nn.Module:
        from swelter_plugins.architectures.flow_analogues.module import AnalogueModel

        return AnalogueModel(layout)

    def array_passes(self) -> type[ArrayPasses]:
        from swelter_plugins.architectures.flow_analogues.passes import AnaloguePasses

        return AnaloguePasses

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        return False  # it is solved on the processor, and explained in a few dimensions

    def solve(self, module: Any, inputs: Inputs, train: Targets, validation: Targets) -> bool:
        from swelter.extension.networks.building import load_weights, weights_of
        from swelter_plugins.architectures.flow_analogues.fitting import fit

        solution = fit(module.layout, int(module.seed), inputs, train, validation)
        load_weights(module, weights_of(module) | solution)
        return True

    def solve_degrees(
        self, module: nn.Module, inputs: Inputs, train: Targets, validation: Targets
    ) -> bool:
        return self.solve(module, inputs, train, validation)


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``flow-analogues``."""
    return [FlowAnalogues]
