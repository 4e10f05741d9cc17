"""The protocol of an explainer."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from swelter.extension.plugin import Plugin

if TYPE_CHECKING:
    from swelter.extension.inputs import Attribution, Inputs
    from swelter.extension.networks.network import Network


class Explainer(Plugin):
    """Attribute a network's log-odds to its inputs."""

    kind: ClassVar[str] = "explainer"

    background: int = Field(200, ge=1, le=10_000)
    """How many non-extreme training and validation days an explained day is compared with."""

    @abstractmethod
    def explain(
        self, network: Network, days: Inputs, background: Inputs, *, seed: int, maps: bool
    ) -> Attribution:
        """Return each input's part in each day's log-odds less the background's mean.

        The same seed must give the same values. Where ``maps`` is false, only totals are used.
        """

    def baseline(self, background: Inputs) -> Inputs:
        """Return what `explain` is given as its background: by default, the days themselves."""
        return background
