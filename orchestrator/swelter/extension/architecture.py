"""The protocol of a network architecture."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from swelter.extension.plugin import Plugin

if TYPE_CHECKING:
    from torch import nn

    from swelter.attribution.inputs import Layout


class Architecture(Plugin):
    """Build a torch module that gives the log-odds of an extreme day."""

    kind: ClassVar[str] = "architecture"

    @abstractmethod
    def build(self, layout: Layout) -> nn.Module:
        """Return an untrained module. torch's generator has been seeded.

        Its ``forward(scalars, fields)`` takes float32 ``(day, scalar)`` and
        ``(day, field, lat, lon)`` and returns ``(day)``. There may be no scalars.
        """
