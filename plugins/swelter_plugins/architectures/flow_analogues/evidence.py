"""Bayesian logistic regression in which the data set the prior variance of each group of inputs.

Newton's steps on the coefficients alternate with MacKay's (1992) updates of the variances, which
climb the Laplace approximation of the evidence. A group that does not help fades away.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.special import expit

Array = NDArray[np.float64]

MOST_STEPS = 40
WARM_UP = 3
"""Steps before the variances move: the updates hold only near the best coefficients."""
TOLERANCE = 0.02
"""In nats that a further step would gain."""


class Group(NamedTuple):
    """Inputs whose coefficients share a prior."""

    columns: NDArray[np.floating]
    """``(day, input)``; there may be no input."""
    spread: float
    """The standard deviation that a coefficient is expected to have."""
    conviction: float = 1e9
    """How many well-determined coefficients that expectation is worth; by default, any."""


def regress(groups: Sequence[Group], extreme: NDArray[np.floating], weight: Array) -> list[Array]:
    """Return each group's most probable coefficients. A day counts as ``weight`` observations."""
    sizes = [group.columns.shape[1] for group in groups]
    member = np.repeat(np.arange(len(groups)), sizes)
    design = np.hstack([group.columns for group in groups], dtype=np.float64)
    expected = np.array([group.spread**2 for group in groups])
    conviction = np.array([group.conviction for group in groups])
    variance, coefficients = expected, np.zeros(len(member))

    def loss(trial: Array) -> float:
        misfit = weight @ np.logaddexp(0, (1 - 2 * extreme) * (design @ trial))
        return misfit + trial**2 @ precision / 2

    for turn in range(MOST_STEPS):
        precision = 1 / variance[member]
        probability = expit(design @ coefficients)
        gradient = (weight * (probability - extreme)) @ design + precision * coefficients
        scaled = design * np.sqrt(weight * probability * (1 - probability))[:, None]
        # The posterior covariance is root @ root.T.
        root, _ = dtrtri(cholesky(scaled.T @ scaled + np.diag(precision), check_finite=False))
        step = root @ (gradient @ root)
        if turn > WARM_UP and gradient @ step / 2 < TOLERANCE:
            break
        before = loss(coefficients)
        while loss(coefficients - step) > before:
            step /= 2
        coefficients = coefficients - step
        if turn >= WARM_UP:
            determined = np.bincount(member, 1 - precision * (root**2).sum(axis=1), len(groups))
            squares = np.bincount(member, coefficients**2, len(groups))
            variance = (squares + conviction * expected) / (determined + conviction)
    return np.split(coefficients, np.cumsum(sizes)[:-1])
