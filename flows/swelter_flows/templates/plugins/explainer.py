"""A swelter explainer."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from swelter.extension import Attribution, Explainer, Inputs, hookimpl

if TYPE_CHECKING:
    from swelter.attribution.network import Network


class NewPlugin(Explainer):
    """How far the log-odds fall when one input is set to its background mean."""

    name: ClassVar[str] = "new-plugin"

    def explain(
        self, network: Network, days: Inputs, background: Inputs, *, seed: int, maps: bool
    ) -> Attribution:
        """Return each scalar's and each field's part in each day's log-odds."""
        log_odds = network.log_odds(days)
        parts = {}
        for kind in ("scalars", "fields"):
            usual = getattr(background, kind).mean(axis=0)
            parts[kind] = np.empty((len(days), len(usual)), np.float32)
            for position, mean in enumerate(usual):
                without = days.take(np.arange(len(days)))
                getattr(without, kind)[:, position] = mean
                parts[kind][:, position] = log_odds - network.log_odds(without)
        return Attribution(parts["scalars"], parts["fields"])


@hookimpl
def swelter_explainers() -> list[type[Explainer]]:
    """Offer this module's explainers."""
    return [NewPlugin]
