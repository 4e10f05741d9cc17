"""The regression of a day's heat on the flow of that day and of the days before."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from swelter.attribution.analogues.evidence import Group, Prior, fit_linear
from swelter.attribution.blocks import Degrees
from swelter.attribution.degrees.inputs import FOLDS, Daily
from swelter.attribution.degrees.parts import Array
from swelter.climate.timeline import Rows
from swelter.errors import DataError

FADING = 4
"""Over the days of ``degrees.memory``, a day's weight falls by this many powers of e."""
WHITENING = 0.6
"""This much of the day before is taken from each day, which leaves errors nearly independent.
Otherwise the evidence would count a warm spell as many observations, and overfit."""
FLOW_PRIOR = 0.3, 0.1
"""The spread of a coefficient in standard deviations of the target, and that guess's weight."""
MAX_COLUMNS = 4000


def flow_columns(described: Array, daily: Daily, rows: Rows, settings: Degrees) -> Array:
    """Return ``(row, column)``: the described flow at each lag, and its fading mean."""
    if (width := described.shape[1] * (len(settings.lags) + 1)) > MAX_COLUMNS:
        raise DataError(
            f"the degrees would rest on {width:,} columns, and {MAX_COLUMNS:,} is the limit.",
            "Name fewer `degrees.lags`: `degrees.memory` covers many days at the cost of one.",
        )
    blocks = [described[daily.timeline.earlier(lag)[rows]] for lag in settings.lags]
    if settings.memory:
        fading = np.exp(-FADING * np.arange(settings.memory) / settings.memory)
        known = np.isfinite(described[:, 0])
        blocks.append(daily.timeline.mean_operator(rows, fading, known) @ described)
    return np.hstack(blocks)


def has_usual_days(settings: Degrees) -> bool:
    """Say whether a study takes at least the days of flow that it would by default."""
    usual = Degrees()
    return set(usual.lags) <= set(settings.lags) and settings.memory >= usual.memory


class FlowFit(NamedTuple):
    """The coefficients of `flow_columns`."""

    by_fold: Array
    """``(fold, column)``: without each fold of years, and last with all of them."""
    residual: Array
    """On the used days, each by the fit without its year."""


@dataclass(frozen=True)
class FlowProblem:
    """A place's heat, and all that it is regressed on. Arrays are on all the days of `daily`."""

    daily: Daily
    heat: Array
    """The standardised anomaly."""
    described: Array
    """From `Patterns.describe`, of the cleaned scores."""
    group_sizes: list[int]
    scalars: list[Group]
    """The other inputs, so that the flow does not stand in for them."""
    leak: Array
    """``(column, column)`` of `described`: the penalty on reading the heat in them."""

    def fit(self, columns: Array, used: NDArray[np.bool_], settings: Degrees) -> FlowFit:
        """Fit the `flow_columns` of the used days, with priors that the evidence sets."""
        width, fold = columns.shape[1], self.daily.fold[used]
        blocks = width // self.described.shape[1]
        ends = np.cumsum(self.group_sizes * blocks)[:-1]
        groups = [Group(each, *FLOW_PRIOR) for each in np.split(columns, ends, axis=1)]
        others = [group.columns[used] for group in self.scalars]
        design = np.column_stack([columns, *others, self.heat[used]])
        # Days of flow that are left out are in the errors, and then whitening would bias the rest.
        whitening = WHITENING if has_usual_days(settings) else 0
        follows = np.append(False, np.diff(self.daily["step"][used]) == 1)
        each = []
        for days in (np.flatnonzero(fold == number) for number in range(FOLDS)):
            whitened = design[days] - (whitening * follows[days, None]) * design[days - 1]
            whitened[~follows[days]] *= np.sqrt(1 - whitening**2)
            each.append(whitened.T @ whitened)
        whole = np.sum(each, axis=0)
        whole[:width, :width] += whole[-1, -1] * np.kron(np.eye(blocks), self.leak)
        coefficients, penalty = fit_linear(Prior(groups + self.scalars), whole, len(design))
        whole[:-1, :-1] += np.diag(penalty)
        by_fold = np.array([*(_solve(whole - products) for products in each), coefficients])
        return FlowFit(by_fold[:, :width], design[:, -1] - np.vecdot(design[:, :-1], by_fold[fold]))

    def omitted_share(self, fitted: FlowFit, used: NDArray[np.bool_], settings: Degrees) -> float:
        """Return the share of a fit's residual variance that the usual days' flow would explain."""
        if has_usual_days(settings):
            return 0
        usual = Degrees()
        both = used & np.isin(np.arange(len(used)), self.daily.rows(usual, 1))
        columns = flow_columns(self.described, self.daily, np.flatnonzero(both), usual)
        fuller = self.fit(columns, both, usual)
        return max(1 - float(fuller.residual.var() / fitted.residual[both[used]].var()), 0)


def _solve(products: Array) -> Array:
    root = cho_factor(products[:-1, :-1], check_finite=False)
    return cho_solve(root, products[-1, :-1], check_finite=False)
