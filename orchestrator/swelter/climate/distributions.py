"""The distributions behind the drought indices, fitted to many small samples at once.

Each ``fit`` takes ``(sample, ...)`` with NaN for missing values, and returns named parameters on
``(...)``. Each ``probability`` is the cumulative one, given those parameters as keywords.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from swelter.climate.annual_cycle import Array

TRACE_MM = 0.05
"""A total under half a rain gauge's step is no rain: packing and models leave such crumbs."""
MIN_WET = 4
"""The fewest totals with rain that a gamma's shape is fitted to."""
_SYMMETRIC = 1e-5
"""Below this shape, the skewed forms lose their digits and the symmetric limit is used."""


@dataclass(frozen=True)
class Distribution:
    """How to fit a family of distributions, and how to evaluate a fitted one."""

    fit: Callable[[Array], dict[str, Array]]
    probability: Callable[..., Array]


def _fit_gamma(totals: Array) -> dict[str, Array]:
    """Fit the chance of no rain, and a gamma to the other totals by maximum likelihood."""
    wet = totals >= TRACE_MM
    count = wet.sum(axis=0)
    mean = np.sum(totals, axis=0, where=wet) / count
    gap = np.log(mean) - np.log(np.where(wet, totals, 1)).sum(axis=0) / count
    degenerate = (count < MIN_WET) | ~(gap > 1e-9)
    gap = np.where(degenerate, 1, gap)
    shape = (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)  # Thom's estimate, then Newton's method
    for _ in range(3):
        misfit = np.log(shape) - special.digamma(shape) - gap
        shape = 1 / (1 / shape + misfit / (shape - shape**2 * special.polygamma(1, shape)))
    # Too few or identical totals give no shape, so the exponential of their mean stands in.
    shape = np.where(degenerate, 1, shape)
    return {
        "rainless": 1 - count / np.isfinite(totals).sum(axis=0),
        "shape": shape,
        "scale": np.where(count > 0, mean / shape, 1),
        "degenerate": degenerate.astype(float),
    }


def _gamma(total: Array, rainless: Array, shape: Array, scale: Array) -> Array:
    wet = rainless + (1 - rainless) * special.gammainc(shape, np.maximum(total, 0) / scale)
    # The middle of the rainless mass: its top would make a dry summer in a dry place read as wet.
    return np.where(total < TRACE_MM, rainless / 2, wet)


def _l_moments(samples: Array) -> tuple[Array, Array, Array, Array]:
    """Return the unbiased mean, L-scale and L-skewness, and where the sample is constant."""
    ordered = np.sort(samples, axis=0)
    n = np.isfinite(ordered).sum(axis=0)
    rank = np.arange(len(ordered)).reshape(-1, *[1] * (ordered.ndim - 1))
    b0 = np.nansum(ordered, axis=0) / n
    b1 = np.nansum(ordered * rank, axis=0) / (n * (n - 1))
    b2 = np.nansum(ordered * rank * (rank - 1), axis=0) / (n * (n - 1) * (n - 2))
    constant = ~(2 * b1 - b0 > 1e-6)
    scale = np.where(constant, TRACE_MM, 2 * b1 - b0)
    skewness = np.where(constant, 0, (6 * b2 - 6 * b1 + b0) / scale)
    return b0, scale, np.clip(skewness, -0.99, 0.99), constant.astype(float)


def _fit_pearson3(samples: Array) -> dict[str, Array]:
    """Fit the mean, standard deviation and skewness, by Hosking's rational approximations."""
    mean, l_scale, l_skewness, constant = _l_moments(samples)
    size = np.maximum(np.abs(l_skewness), 1e-7)
    z, t = 3 * np.pi * size**2, 1 - size
    alpha = np.where(
        size < 1 / 3,
        (1 + 0.2906 * z) / (z + 0.1882 * z**2 + 0.0442 * z**3),
        (0.36067 * t - 0.59567 * t**2 + 0.25361 * t**3)
        / (1 - 2.78861 * t + 2.56096 * t**2 - 0.77045 * t**3),
    )
    return {
        "location": mean,
        "scale": l_scale * np.sqrt(np.pi * alpha) / special.poch(alpha, 0.5),
        "shape": 2 * np.sign(l_skewness) / np.sqrt(alpha),
        "degenerate": constant,
    }


def _pearson3(value: Array, location: Array, scale: Array, shape: Array) -> Array:
    z = (value - location) / scale
    symmetric = np.abs(shape) < _SYMMETRIC
    alpha = 4 / np.where(symmetric, 1, shape) ** 2
    tail = special.gammainc(alpha, np.maximum(alpha * (1 + shape * z / 2), 0))
    return np.where(symmetric, special.ndtr(z), np.where(shape > 0, tail, 1 - tail))


def _fit_log_logistic(samples: Array) -> dict[str, Array]:
    """Fit Hosking's generalised logistic, the form of the log-logistic that takes either skew."""
    mean, l_scale, l_skewness, constant = _l_moments(samples)
    k = -l_skewness
    shift = np.where(np.abs(k) < _SYMMETRIC, 0, (1 - np.sinc(k)) / k)
    return {
        "location": mean + l_scale * shift,
        "scale": l_scale * np.sinc(k),
        "shape": k,
        "degenerate": constant,
    }


def _log_logistic(value: Array, location: Array, scale: Array, shape: Array) -> Array:
    z = (value - location) / scale
    skewed = -np.log(np.maximum(1 - shape * z, 0)) / shape
    return special.expit(np.where(np.abs(shape) < _SYMMETRIC, z, skewed))


DISTRIBUTIONS = {
    "gamma": Distribution(_fit_gamma, _gamma),
    "pearson3": Distribution(_fit_pearson3, _pearson3),
    "log-logistic": Distribution(_fit_log_logistic, _log_logistic),
}
