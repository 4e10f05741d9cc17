"""The attribution paper's network, on timm's ConvNeXt."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from swelter.extension import Architecture, hookimpl
from swelter.extension.networks.architecture import array_passes_of
from swelter.extension.networks.array_passes import ArrayPasses

if TYPE_CHECKING:
    from torch import nn

    from swelter.extension.inputs import Layout
    from swelter.extension.networks.architecture import Work


class ConvNext(Architecture):
    """A small ConvNeXt for the fields, joined with a perceptron for the scalars."""

    name: ClassVar[str] = "convnext"

    def build(self, layout: Layout) -> nn.Module:
        from swelter_plugins.architectures.convnext.module import combined_model

        return combined_model(layout)

    def array_passes(self) -> type[ArrayPasses]:
        from swelter_plugins.architectures.convnext.tuned.passes import TunedPasses

        return TunedPasses

    def faster_on_gpu(self, layout: Layout, work: Work) -> bool:
        # A step of so small a network is over before a GPU has launched its kernels.
        by_kernels = work == "training" and array_passes_of(self)
        return not by_kernels and super().faster_on_gpu(layout, work)


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``convnext``."""
    return [ConvNext]
