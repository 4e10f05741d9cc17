"""The attribution paper's network, on timm's ConvNeXt."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from swelter.extension import Architecture, hookimpl

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.inputs import Layout
    from swelter.extension.networks.architecture import Work
    from swelter.extension.networks.passes import Passes


class ConvNext(Architecture):
    """A small ConvNeXt for the fields, joined with a perceptron for the scalars."""

    name: ClassVar[str] = "convnext"

    def build(self, layout: Layout) -> nn.Module:
        from swelter_plugins.architectures.convnext.module import combined_model

        return combined_model(layout)

    def passes(self, module: nn.Module, layout: Layout, device: str) -> Passes:
        if device != "cpu" or not self._has_kernels():
            return super().passes(module, layout, device)
        from swelter_plugins.architectures.convnext.tuned.passes import TunedPasses

        return TunedPasses(module, layout)

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        # A step of so small a network is over before a GPU has launched its kernels.
        by_kernels = work == "training" and self._has_kernels()
        return not by_kernels and super().faster_on_gpu(layout, work)

    def _has_kernels(self) -> bool:
        """Say whether the kernels know the module: not if a subclass builds another."""
        return type(self).build is ConvNext.build


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``convnext``."""
    return [ConvNext]
