"""An explainer: sampled Shapley values with each field as a player (Castro et al. 2009)."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from swelter.extension import Attribution, Explainer, Inputs, hookimpl

if TYPE_CHECKING:
    from swelter.attribution.network import Network


class FieldShapley(Explainer):
    """Turns each background day into the explained day, one input at a time in a random order.

    Unlike ``exact-shapley`` it tells the fields apart, and unlike gradients it adds up exactly.
    """

    name: ClassVar[str] = "field-shapley"

    def explain(
        self, network: Network, days: Inputs, background: Inputs, *, seed: int, maps: bool
    ) -> Attribution:
        rng = np.random.default_rng(seed)
        scalars = days.scalars.shape[1]
        values = np.zeros((len(days), scalars + days.fields.shape[1]), np.float32)
        for origin in range(len(background)):
            mixed = background.take(np.full(len(days), origin))
            before = network.log_odds(mixed)
            for player in rng.permutation(values.shape[1]):
                if player < scalars:
                    mixed.scalars[:, player] = days.scalars[:, player]
                else:
                    mixed.fields[:, player - scalars] = days.fields[:, player - scalars]
                after = network.log_odds(mixed)
                values[:, player] += (after - before) / len(background)
                before = after
        return Attribution(values[:, :scalars], values[:, scalars:])


@hookimpl
def swelter_explainers() -> list[type[Explainer]]:
    """Offer ``field-shapley``."""
    return [FieldShapley]
