"""A swelter architecture."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from swelter.extension import Architecture, Layout, hookimpl

if TYPE_CHECKING:
    from torch import nn


class NewPlugin(Architecture):
    """One convolution over the fields, in front of the paper's head."""

    name: ClassVar[str] = "new-plugin"

    channels: int = Field(8, ge=1)
    """The width of the convolution."""

    def build(self, layout: Layout) -> nn.Module:
        """Return an untrained module from (scalars, fields) to log-odds."""
        # torch is imported here, so that listing plugins stays quick.
        from torch import nn

        from swelter.attribution.modules import CombinedModel

        trunk = nn.Sequential(
            nn.Conv2d(len(layout.fields), self.channels, 3, padding=1),
            nn.GELU(),
            nn.AdaptiveAvgPool2d((3, 4)),
            nn.Flatten(),
        )
        return CombinedModel(trunk, 12 * self.channels, len(layout.scalars))


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer this module's architectures."""
    return [NewPlugin]
