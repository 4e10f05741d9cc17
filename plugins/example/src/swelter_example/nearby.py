"""An architecture: a perceptron that sees only the cells around the site."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from swelter.extension import Architecture, Layout, hookimpl

if TYPE_CHECKING:
    from torch import nn


class Nearby(Architecture):
    """Beside the whole domain's network, it shows how much the distant circulation adds."""

    name: ClassVar[str] = "nearby"

    reach: int = Field(2, ge=0)
    """How many cells it sees on each side of the site's."""
    width: int = Field(16, ge=1)
    """The size of the embedding."""

    def build(self, layout: Layout) -> nn.Module:
        from torch import nn

        from swelter.attribution.modules import CombinedModel

        (south, north), (west, east) = map(self._beyond, (layout.lat, layout.lon), layout.site)
        cells = (len(layout.lat) - south - north) * (len(layout.lon) - west - east)
        trunk = nn.Sequential(
            nn.ZeroPad2d((-west, -east, -south, -north)),  # negative padding crops
            nn.Flatten(),
            nn.Linear(len(layout.fields) * cells, self.width),
        )
        return CombinedModel(trunk, self.width, len(layout.scalars))

    def _beyond(self, centres: tuple[float, ...], site: float) -> tuple[int, int]:
        """Return how many cells of an axis are out of reach, before and after the site."""
        nearest = int(np.abs(np.subtract(centres, site)).argmin())
        return max(nearest - self.reach, 0), max(len(centres) - 1 - nearest - self.reach, 0)


@hookimpl
def swelter_architectures() -> list[type[Architecture]]:
    """Offer ``nearby``."""
    return [Nearby]
