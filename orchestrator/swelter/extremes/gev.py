"""The generalised extreme value distribution (GEV), its location linear in covariates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

_NEAREST_TO_GUMBEL = 1e-6


def nonzero(shape: Array) -> Array:
    """Return shapes that can be divided by. No record tells a millionth from Gumbel's zero."""
    return np.where(np.abs(shape) < _NEAREST_TO_GUMBEL, _NEAREST_TO_GUMBEL, shape)


@dataclass(frozen=True)
class GEV:
    """A batch of distributions, ``F(x) = exp(-(1 + shape (x - location) / scale)^(-1 / shape))``.

    A negative shape gives a ceiling, at ``location - scale / shape``. SciPy's ``c`` is minus the
    shape. The methods take values on ``(point)`` or ``(batch, point)``, and covariates on
    ``(covariate)``, ``(point, covariate)`` or ``(batch, point, covariate)``. They return arrays on
    ``(batch, point)``.
    """

    intercept: Array
    """On ``(batch)``: the location where every covariate is zero."""
    slopes: Array
    """On ``(batch, covariate)``."""
    scale: Array
    shape: Array

    def __len__(self) -> int:
        return len(self.shape)

    def __getitem__(self, which: Any) -> "GEV":
        return GEV(self.intercept[which], self.slopes[which], self.scale[which], self.shape[which])

    def location(self, covariates: ArrayLike) -> Array:
        """Return the location at some values of the covariates."""
        shift = (self.slopes[:, None, :] * np.atleast_2d(covariates)).sum(axis=-1)
        return self.intercept[:, None] + shift

    def reduced(self, values: ArrayLike, covariates: ArrayLike) -> Array:
        """Return values on the scale of a standard Gumbel variable; infinite beyond the bounds."""
        shape = nonzero(self.shape)[:, None]
        standard = (np.asarray(values) - self.location(covariates)) / self.scale[:, None]
        with np.errstate(divide="ignore"):
            return np.log1p(np.maximum(shape * standard, -1)) / shape

    def from_reduced(self, reduced: ArrayLike, covariates: ArrayLike) -> Array:
        """Return the values that `reduced` turns into these."""
        shape = nonzero(self.shape)[:, None]
        standard = np.expm1(shape * np.asarray(reduced)) / shape
        return self.location(covariates) + self.scale[:, None] * standard

    def exceedance(self, values: ArrayLike, covariates: ArrayLike) -> Array:
        """Return the probability that a year's maximum is above each value."""
        with np.errstate(over="ignore"):
            return -np.expm1(-np.exp(-self.reduced(values, covariates)))

    def level(self, periods: ArrayLike, covariates: ArrayLike) -> Array:
        """Return the values that are exceeded once in so many years, on average."""
        return self.from_reduced(-np.log(-np.log1p(-1 / np.asarray(periods))), covariates)

    def log_likelihood(self, values: ArrayLike, covariates: ArrayLike) -> Array:
        """Return, on ``(batch)``, the sum over points. It is -inf if one is beyond the bounds."""
        reduced = self.reduced(values, covariates)
        with np.errstate(over="ignore", invalid="ignore"):
            terms = (1 + nonzero(self.shape)[:, None]) * reduced + np.exp(-reduced)
        total = terms.sum(axis=1) + reduced.shape[1] * np.log(self.scale)
        return np.where(np.isfinite(total), -total, -np.inf)
