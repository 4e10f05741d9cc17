"""The attribution paper's network, on timm's ConvNeXt."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from swelter.extension import Architecture, hookimpl

if TYPE_CHECKING:
    from torch import nn

    from swelter.attribution.passes import Passes
    from swelter.extension.architecture import Work
    from swelter.extension.inputs import Layout


class ConvNext(Architecture):
    """A small ConvNeXt for the fields, joined with a perceptron for the scalars."""

    name: ClassVar[str] = "convnext"

    def build(self, layout: Layout) -> nn.Module:
        from swelter_plugins.architectures.convnext.module import combined_model

        return combined_model(layout)

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        # A step of so small a network is over before a GPU has launched its kernels.
        return not (self._tuned and work == "training") and super().faster_on_gpu(layout, work)

    def passes(self, module: nn.Module, layout: Layout, device: str) -> Passes:
        if device != "cpu" or not self._tuned:
            return super().passes(module, layout, device)
        from swelter_plugins.architectures.convnext.tuned.passes import TunedPasses

        return TunedPasses(module, layout)

    @property
    def _tuned(self) -> bool:
        """The kernels know this module only, not one that a subclass builds."""
        return type(self).build is ConvNext.build


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``convnext``."""
    return [ConvNext]
