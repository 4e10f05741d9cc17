"""Exact Shapley values, with the circulation as one player and each scalar as another."""

from __future__ import annotations

from math import comb
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from swelter.errors import StudyError
from swelter.extension import Explainer, hookimpl
from swelter.extension.inputs import Attribution, Floats, Inputs

if TYPE_CHECKING:
    from swelter.extension.networks.network import Network

MAX_PLAYERS = 12
VALUES_AT_ONCE = 2**21


class ExactShapley(Explainer):
    """Shapley values over every coalition of circulation and scalars. It gives no maps.

    A coalition is worth the mean log-odds when its inputs are the day's and the others are those of
    each background day in turn. Nothing is sampled, so the values add up exactly.
    """

    name: ClassVar[str] = "exact-shapley"

    def explain(
        self, network: Network, days: Inputs, background: Inputs, *, seed: int, maps: bool
    ) -> Attribution:
        players = 1 + days.scalars.shape[1]
        if players > MAX_PLAYERS:
            raise StudyError(
                f"exact-shapley takes at most {MAX_PLAYERS - 1} scalar inputs, and the study has "
                f"{players - 1}.",
                "Use expected-gradients or integrated-gradients.",
            )
        # The branches meet only in the head, so each day's fields pass through the trunk once.
        ours = Inputs(days.scalars, network.encode(days.fields))
        theirs = Inputs(background.scalars, network.encode(background.fields))
        values = np.zeros((len(days), players))
        for coalition in range(2**players):
            inside = (coalition >> np.arange(players)) & 1 == 1
            size = int(inside.sum())
            # A coalition counts for each player in it, and against each that could join it.
            joined = 1 / (players * comb(players - 1, size - 1)) if size else 0
            joining = 1 / (players * comb(players - 1, size)) if size < players else 0
            worth = _worth(network, ours, theirs, inside)
            values += worth[:, None] * np.where(inside, joined, -joining)
        return Attribution(values[:, 1:].astype(np.float32), values[:, :1].astype(np.float32))


def _worth(network: Network, ours: Inputs, theirs: Inputs, inside: np.ndarray) -> np.ndarray:
    """Return a coalition's worth on each day. The fields of both inputs are encoded."""
    if inside.all():
        return network.head(ours.scalars, ours.fields).astype(float)
    if not inside.any():
        return np.full(len(ours), network.head(theirs.scalars, theirs.fields).mean(dtype=float))

    def rows(values: Floats, days: int) -> Floats:
        pairs = np.broadcast_to(values, (days, len(theirs), *values.shape[2:]))
        return np.array(pairs).reshape(days * len(theirs), *values.shape[2:])

    step = max(VALUES_AT_ONCE // (theirs.fields.size + theirs.scalars.size), 1)
    worth = np.empty(len(ours))
    for first in range(0, len(ours), step):
        some = slice(first, first + step)
        scalars = np.where(inside[1:], ours.scalars[some, None], theirs.scalars)
        embedding = ours.fields[some, None] if inside[0] else theirs.fields[None]
        log_odds = network.head(rows(scalars, len(scalars)), rows(embedding, len(scalars)))
        worth[some] = log_odds.reshape(len(scalars), -1).mean(axis=1, dtype=float)
    return worth


@hookimpl
def swelter_explainers() -> list[type[Explainer]]:
    """Offer ``exact-shapley``."""
    return [ExactShapley]
